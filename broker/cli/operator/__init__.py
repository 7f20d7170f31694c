"""Commands for the operator, which work on the database whether or not a server is running."""
