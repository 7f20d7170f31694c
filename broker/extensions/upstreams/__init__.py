"""Other servers' tools, as routes behind the gate."""
