"""Reads a policies folder into frozen values."""
