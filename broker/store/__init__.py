"""Holds the broker's database, and the tables and queries of the core. An extension keeps its own in its folder."""
