GET /v1/account: {}
GET /v1/notes: {}
POST /v1/notes:
  verify:
    route: GET /v1/notes
    params: {run_key: run_key}
    shows: "read.count > `0`"
    absent: "read.count == `0`"
POST /v1/payments/preview: {base: read}
POST /v1/payments: {approval: {terms: POST /v1/payments/preview}}
