"""Adapters that act on the outside world, each on the terms that were approved."""
