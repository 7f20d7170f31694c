"""Offers the tools of other servers as routes behind the gate."""
