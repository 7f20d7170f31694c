"""Speaks the MCP protocol over HTTP. The gate, not this package, decides what a caller may do."""
