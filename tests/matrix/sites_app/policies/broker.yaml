api_root: /
