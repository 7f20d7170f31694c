GET /api/v1/search/{path}: {}
GET /api/v1/metadata/{path}: {}

# Without `access_tags` and `access_blob`, which share a node, and `data_sources`, which points one at a file.
POST /api/v1/metadata/{path}: {accept: {body: [id, metadata, structure_family: container]}}
PUT /api/v1/metadata/{path}: {accept: {query: [], body: [metadata]}}
DELETE /api/v1/metadata/{path}: {accept: {query: []}, approval: true}

POST /api/v1/auth/apikey: {non_delegable: true}
DELETE /api/v1/auth/apikey: {non_delegable: true}
