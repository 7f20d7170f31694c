"""Finds out who is calling, by a user token, a JWT or a who-am-I route, and remembers what MCP has accepted."""
