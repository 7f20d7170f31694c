GET /v1/account: {}
GET /v1/report: {}
GET /v1/notes: {}
POST /v1/notes:
  verify: &by_run_key
    route: GET /v1/notes
    params: {run_key: run_key}
    shows: "read.count > `0`"
    absent: "read.count == `0`"
POST /v1/exports: {verify: *by_run_key}
POST /v1/payments/preview: {base: read}
POST /v1/payments: {approval: {terms: POST /v1/payments/preview}}
POST /v1/transfers:
  verify: *by_run_key
  approval:
    when: "to_number(body.value) > `1000`"
    by: {subjects: [approver-0, approver-1, approver-2, user-00]}
    count: 2
