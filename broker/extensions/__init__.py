"""The optional parts of the broker, one to a folder."""
