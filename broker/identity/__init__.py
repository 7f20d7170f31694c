"""Who is calling: user tokens, and the JWT and who-am-I authenticators."""
