GET /me: {}
GET /orgs: {}
