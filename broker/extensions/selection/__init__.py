"""Finds tools for a request, and lets a model propose a call. Neither grants anything."""
