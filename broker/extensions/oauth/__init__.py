"""OAuth for MCP clients (discovery, consent and the authorization server), and OpenID sign-in to the console."""
