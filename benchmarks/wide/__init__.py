"""Times each kind of work at two sizes, on either database."""
