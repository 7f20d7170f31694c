# The broker.yaml of replicas that stand in front of the product. Its address and the provider's are in the environment.
api_root: /v1
url: http://127.0.0.1
limits: {deadline: 8s}
product:
  proxy: true
  openapi: GET /openapi.json
identity:
  whoami: {route: GET /v1/me, subject: subject}
  link:
    oauth: {client_id: soak}
  direct: false
