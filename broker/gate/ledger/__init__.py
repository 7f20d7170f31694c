"""The ledger of writes: what was intended, what was answered, what was proved, and what a repeat is told."""
