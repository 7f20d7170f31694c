"""Keeps credentials and secret fields from a model and from the store."""
