"""Reads the product's routes and OpenAPI, says which route a request will reach, and runs requests through it."""
