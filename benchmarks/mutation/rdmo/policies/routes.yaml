# The rules that `broker init` drafted. These are left unlisted: OPTIONS, the same routes with a format suffix, the
# indexes and the schema, what is for the site's managers (users and visibility), and what this site has not set up
# (contact and options).

GET /api/v1/accounts/users/current/: {abilities: [accounts]}
GET /api/v1/projects/catalogs/: {abilities: [projects]}
GET /api/v1/projects/integrations/: {abilities: [projects]}
GET /api/v1/projects/integrations/{id}/: {abilities: [projects]}
GET /api/v1/projects/invites/: {abilities: [projects]}
GET /api/v1/projects/invites/user/: {abilities: [projects]}
GET /api/v1/projects/invites/{id}/: {abilities: [projects]}
GET /api/v1/projects/issues/: {abilities: [projects]}
GET /api/v1/projects/issues/{id}/: {abilities: [projects]}
GET /api/v1/projects/memberships/: {abilities: [projects]}
GET /api/v1/projects/memberships/{id}/: {abilities: [projects]}
GET /api/v1/projects/projects/: {abilities: [projects]}
POST /api/v1/projects/projects/: {abilities: [projects]}
GET /api/v1/projects/projects/imports/: {abilities: [projects]}
GET /api/v1/projects/projects/upload-accept/: {abilities: [projects], base: write}
GET /api/v1/projects/projects/user/: {abilities: [projects]}
GET /api/v1/projects/projects/{id}/: {abilities: [projects]}
PUT /api/v1/projects/projects/{id}/: {abilities: [projects]}
PATCH /api/v1/projects/projects/{id}/: {abilities: [projects]}
DELETE /api/v1/projects/projects/{id}/: {abilities: [projects], approval: true}
GET /api/v1/projects/projects/{id}/answers/: {abilities: [projects]}
POST /api/v1/projects/projects/{id}/copy/: {abilities: [projects]}
GET /api/v1/projects/projects/{id}/navigation/{section_id}/: {abilities: [projects]}
GET /api/v1/projects/projects/{id}/overview/: {abilities: [projects]}
GET /api/v1/projects/projects/{id}/progress/: {abilities: [projects]}
POST /api/v1/projects/projects/{id}/progress/: {abilities: [projects]}
GET /api/v1/projects/projects/{id}/resolve/: {abilities: [projects]}
POST /api/v1/projects/projects/{id}/resolve/: {abilities: [projects]}
GET /api/v1/projects/projects/{parent_lookup_project}/integrations/: {abilities: [projects]}
POST /api/v1/projects/projects/{parent_lookup_project}/integrations/: {abilities: [projects]}
GET /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/: {abilities: [projects]}
PUT /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/: {abilities: [projects]}
PATCH /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/: {abilities: [projects]}
DELETE /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/: {abilities: [projects], approval: true}
GET /api/v1/projects/projects/{parent_lookup_project}/invites/: {abilities: [projects]}
POST /api/v1/projects/projects/{parent_lookup_project}/invites/: {non_delegable: true}
GET /api/v1/projects/projects/{parent_lookup_project}/invites/{id}/: {abilities: [projects]}
PUT /api/v1/projects/projects/{parent_lookup_project}/invites/{id}/: {non_delegable: true}
PATCH /api/v1/projects/projects/{parent_lookup_project}/invites/{id}/: {non_delegable: true}
DELETE /api/v1/projects/projects/{parent_lookup_project}/invites/{id}/: {non_delegable: true}
GET /api/v1/projects/projects/{parent_lookup_project}/issues/: {abilities: [projects]}
GET /api/v1/projects/projects/{parent_lookup_project}/issues/{id}/: {abilities: [projects]}
PUT /api/v1/projects/projects/{parent_lookup_project}/issues/{id}/: {abilities: [projects]}
PATCH /api/v1/projects/projects/{parent_lookup_project}/issues/{id}/: {abilities: [projects]}
GET /api/v1/projects/projects/{parent_lookup_project}/memberships/: {abilities: [projects]}
POST /api/v1/projects/projects/{parent_lookup_project}/memberships/: {non_delegable: true}
GET /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/: {abilities: [projects]}
PUT /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/: {non_delegable: true}
PATCH /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/: {non_delegable: true}
DELETE /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/: {non_delegable: true}
GET /api/v1/projects/projects/{parent_lookup_project}/pages/continue/: {abilities: [projects]}
GET /api/v1/projects/projects/{parent_lookup_project}/pages/{id}/: {abilities: [projects]}
GET /api/v1/projects/projects/{parent_lookup_project}/snapshots/: {abilities: [projects]}
POST /api/v1/projects/projects/{parent_lookup_project}/snapshots/: {abilities: [projects]}
GET /api/v1/projects/projects/{parent_lookup_project}/snapshots/{id}/: {abilities: [projects]}
PUT /api/v1/projects/projects/{parent_lookup_project}/snapshots/{id}/: {abilities: [projects]}
PATCH /api/v1/projects/projects/{parent_lookup_project}/snapshots/{id}/: {abilities: [projects]}
GET /api/v1/projects/projects/{parent_lookup_project}/values/: {abilities: [projects]}
POST /api/v1/projects/projects/{parent_lookup_project}/values/: {abilities: [projects]}
POST /api/v1/projects/projects/{parent_lookup_project}/values/set/: {abilities: [projects]}
GET /api/v1/projects/projects/{parent_lookup_project}/values/{id}/: {abilities: [projects]}
PUT /api/v1/projects/projects/{parent_lookup_project}/values/{id}/: {abilities: [projects]}
PATCH /api/v1/projects/projects/{parent_lookup_project}/values/{id}/: {abilities: [projects]}
DELETE /api/v1/projects/projects/{parent_lookup_project}/values/{id}/: {abilities: [projects], approval: true}
GET /api/v1/projects/projects/{parent_lookup_project}/values/{id}/file/: {abilities: [projects]}
POST /api/v1/projects/projects/{parent_lookup_project}/values/{id}/file/: {abilities: [projects]}
DELETE /api/v1/projects/projects/{parent_lookup_project}/values/{id}/set/: {abilities: [projects], approval: true}
GET /api/v1/projects/snapshots/: {abilities: [projects]}
GET /api/v1/projects/snapshots/{id}/: {abilities: [projects]}
GET /api/v1/projects/values/: {abilities: [projects]}
GET /api/v1/projects/values/search/: {abilities: [projects]}
GET /api/v1/projects/values/{id}/: {abilities: [projects]}
GET /api/v1/projects/values/{id}/file/: {abilities: [projects]}
