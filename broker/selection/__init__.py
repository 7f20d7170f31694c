"""Adapters that let the host's agent find and call a broker's tools."""
