GET /v1/notes: {abilities: [notes]}
POST /v1/notes: {abilities: [notes]}
GET /v1/notes/{note_id}: {abilities: [notes]}
DELETE /v1/notes/{note_id}: {abilities: [notes]}
