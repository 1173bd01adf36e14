"""Text to checked template. It reads no file and no network, and is handed the types.

`parser` turns text into nodes that know their place. `load` binds parameters, decides conditions
and has `compiler` turn each value into an expression, working out at once whatever needs no
resource. `checks` then judges what is known, through every level of nesting.
"""
