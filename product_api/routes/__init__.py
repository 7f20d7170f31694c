"""The API under /v1, with one module for each resource."""
