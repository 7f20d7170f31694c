name: Fractal
api_root: /

identity:
  credentials: {cookies: [fastapiusersauth]}
