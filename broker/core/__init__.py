"""Holds the values and decisions that the other packages share. Nothing here does I/O."""
