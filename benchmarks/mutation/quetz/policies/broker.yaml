name: Quetz
api_root: /

identity:
  credentials: {headers: [X-API-Key]}
