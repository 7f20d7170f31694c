"""Finds the tools that fit a request, and lets a model propose a call. Neither gives the caller any new authority."""
