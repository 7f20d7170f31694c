name: Notes
identity:
  credentials: {cookies: [fastapiusersauth]}
