"""One in-process request to an ASGI app, as the caller."""
