GET /me: {}
GET /orgs: {}
GET /orgs/{org}/door: {sensitive: true}
