"""Swift: accounts, containers and objects."""
