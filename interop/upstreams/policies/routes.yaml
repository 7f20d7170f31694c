GET /v1/me: {}
GET /v1/orgs/{org}: {}

# Users 1 and 2 are the owner and the member of acme.
POST /v1/broker/tools/files/read_text_file: {subjects: [1, 2], abilities: [files], base: read}
POST /v1/broker/tools/files/write_file: {subjects: [1, 2], abilities: [files], approval: true}
POST /v1/broker/tools/files/move_file: {non_delegable: true}

POST /v1/broker/tools/everything/*: {subjects: all, base: read}
POST /v1/broker/tools/everything/toggle-simulated-logging: {non_delegable: true}

POST /v1/broker/tools/wiki/read_page: {check: "GET /v1/orgs/{org}", abilities: [wiki], base: read}
POST /v1/broker/tools/wiki/append_to_page: {check: "GET /v1/orgs/{org}", abilities: [wiki]}

POST /v1/broker/tools/hub/look: {check: GET /v1/me, base: read}
POST /v1/broker/tools/hub/post: {check: GET /v1/me, abilities: [chat], approval: true}
