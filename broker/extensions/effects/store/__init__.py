"""The tables of effects, and their queries."""
