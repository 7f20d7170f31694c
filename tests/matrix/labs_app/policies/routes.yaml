GET /labs/list: {}
POST /trials/create: {}
POST /trials/search: {base: read}
GET /trials: {}
GET /trials/get: {}
POST /trials/stop: {}
POST /trials/stick: {}
POST /trials/peel: {}
GET /preferences: {}
POST /labs/{lab_id}/papers/{code}/accept: {}
