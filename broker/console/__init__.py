"""The broker's built-in API, and the pages that it serves to people."""
