name: doccano
api_root: /v1

# doccano's pages sign in with a session, so a token is always a script's or an assistant's.
identity:
  whoami: {route: GET /v1/me, subject: id, interactive: "broker_credential == 'cookie'"}
  credentials: {cookies: [sessionid]}
