"""Adapters by which a host's own agent selects and calls a broker's tools."""
