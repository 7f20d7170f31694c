name: dstack
api_root: /api
