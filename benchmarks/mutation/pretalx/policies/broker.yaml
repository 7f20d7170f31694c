name: pretalx
api_root: /api
