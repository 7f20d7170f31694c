"""Tables and queries: the only SQL in the package."""
