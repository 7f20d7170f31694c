"""Mixed calls over two replicas under faults, and a checker that does not trust the broker."""
