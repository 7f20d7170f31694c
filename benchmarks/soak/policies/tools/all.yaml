get_account: {route: GET /v1/account}
add_note: {route: POST /v1/notes}
pay: {route: POST /v1/payments}
get_report: {route: GET /v1/report}
export: {route: POST /v1/exports}
transfer: {route: POST /v1/transfers}
