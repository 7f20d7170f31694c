"""The MCP wire, and nothing else."""
