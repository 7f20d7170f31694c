"""Commands for the engineer who puts the broker on an app."""
