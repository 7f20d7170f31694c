"""The tools and their results. A tool only builds a request, and the gate decides whether that request runs."""
