"""Discovery, consent and the authorization server; and the console's own sign-in."""
