"""The catalogue of tools, and their results. A tool writes a request; it decides nothing."""
