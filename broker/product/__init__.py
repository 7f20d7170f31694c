"""A framework's routes and OpenAPI, and which pattern a request will hit."""
