name: Tiled
api_root: /api/v1

identity:
  whoami: {route: GET /api/v1/auth/whoami, subject: uuid}
  credentials: {cookies: [tiled_api_key], query: [api_key]}

# Tiled's who-am-I answers alike for an API key and for a sign-in.
governs: mcp-only
