"""Effects: actions on the outside world, such as a push or a mail, which the broker performs on the approved terms."""
