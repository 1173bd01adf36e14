"""One declaration per resource type. They describe requests and read replies, with no I/O."""
