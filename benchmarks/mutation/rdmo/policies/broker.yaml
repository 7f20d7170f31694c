name: RDMO
api_root: /api/v1
