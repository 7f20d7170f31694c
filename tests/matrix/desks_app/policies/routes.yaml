GET /me: {}
GET /orgs: {}
POST /orgs/{org}/queues: {}
POST /orgs/{org}/tickets: {}
GET /orgs/{org}/tickets: {}
GET /orgs/{org}/tickets/{id}: {}
PATCH /orgs/{org}/tickets/{id}: {}
GET /orgs/{org}/search: {}
POST /orgs/{org}/invites: {non_delegable: true}
POST /invites/accept: {non_delegable: true}
DELETE /orgs/{org}/members/{user_id}: {non_delegable: true}
