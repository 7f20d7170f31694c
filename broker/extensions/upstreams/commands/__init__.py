"""Each module here is a subcommand of `broker`."""
