"""Heat's HTTP APIs.

`routes` lists every route with its policy rule. `app` takes a request through authentication and
policy to a handler, which turns it into a request of `engine.requests` or reads an `Inspection`.
"""
