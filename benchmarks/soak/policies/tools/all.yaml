get_account: {route: GET /v1/account}
add_note: {route: POST /v1/notes}
pay: {route: POST /v1/payments}
