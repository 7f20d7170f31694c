# The broker.yaml of replicas that each hold the product.
api_root: /v1
url: http://127.0.0.1
limits: {deadline: 8s}
user_tokens: {enabled: true}
# Short, so that a payment whose reply was lost is settled before the run ends.
effects:
  enabled: true
  lease: 15s
  settle: 5s
  kinds:
    payment:
      arguments: {job: "[a-z0-9-]+", amount: "[0-9]+"}
      touches: "{job}"
      method: POST
      path: /payments
      secret: bearer
      body: "{id: effect_id, job: job, value: amount}"
      read_back:
        path: /payments/{effect_id}
        shows: "status == `200`"
        absent: "status == `404`"
