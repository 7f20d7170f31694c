"""Commands for a security reviewer."""
