# The rules that `broker init` drafted, all opened. OPTIONS is left unlisted.

GET /v1/projects/{project_id}/docs/{doc_id}/annotations: {abilities: [docs]}
POST /v1/projects/{project_id}/docs/{doc_id}/annotations: {abilities: [docs]}
DELETE /v1/projects/{project_id}/docs/{doc_id}/annotations: {abilities: [docs], approval: true}
GET /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}: {abilities: [docs]}
PUT /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}: {abilities: [docs]}
PATCH /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}: {abilities: [docs]}
DELETE /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}: {abilities: [docs], approval: true}
GET /v1/features: {abilities: [features]}
GET /v1/health: {public: true}
GET /v1/me: {abilities: [me]}
GET /v1/projects: {abilities: [projects]}
POST /v1/projects: {abilities: [projects]}
DELETE /v1/projects: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}: {abilities: [projects]}
PUT /v1/projects/{project_id}: {abilities: [projects]}
PATCH /v1/projects/{project_id}: {abilities: [projects]}
DELETE /v1/projects/{project_id}: {abilities: [projects], approval: true}
POST /v1/projects/{project_id}/annotation_relation-upload: {abilities: [projects]}
GET /v1/projects/{project_id}/annotation_relations: {abilities: [projects]}
POST /v1/projects/{project_id}/annotation_relations: {abilities: [projects]}
DELETE /v1/projects/{project_id}/annotation_relations: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/annotation_relations/{annotation_relation_id}: {abilities: [projects]}
PUT /v1/projects/{project_id}/annotation_relations/{annotation_relation_id}: {abilities: [projects]}
PATCH /v1/projects/{project_id}/annotation_relations/{annotation_relation_id}: {abilities: [projects]}
DELETE /v1/projects/{project_id}/annotation_relations/{annotation_relation_id}: {abilities: [projects], approval: true}
POST /v1/projects/{project_id}/approval/{example_id}: {abilities: [projects]}
GET /v1/projects/{project_id}/comments: {abilities: [projects]}
DELETE /v1/projects/{project_id}/comments: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/docs: {abilities: [projects]}
POST /v1/projects/{project_id}/docs: {abilities: [projects]}
DELETE /v1/projects/{project_id}/docs: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/docs/{doc_id}: {abilities: [projects]}
PUT /v1/projects/{project_id}/docs/{doc_id}: {abilities: [projects]}
PATCH /v1/projects/{project_id}/docs/{doc_id}: {abilities: [projects]}
DELETE /v1/projects/{project_id}/docs/{doc_id}: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/examples: {abilities: [projects]}
POST /v1/projects/{project_id}/examples: {abilities: [projects]}
DELETE /v1/projects/{project_id}/examples: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/examples/{example_id}: {abilities: [projects]}
PUT /v1/projects/{project_id}/examples/{example_id}: {abilities: [projects]}
PATCH /v1/projects/{project_id}/examples/{example_id}: {abilities: [projects]}
DELETE /v1/projects/{project_id}/examples/{example_id}: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/examples/{example_id}/comments: {abilities: [projects]}
POST /v1/projects/{project_id}/examples/{example_id}/comments: {abilities: [projects]}
GET /v1/projects/{project_id}/examples/{example_id}/comments/{comment_id}: {abilities: [projects]}
PUT /v1/projects/{project_id}/examples/{example_id}/comments/{comment_id}: {abilities: [projects]}
PATCH /v1/projects/{project_id}/examples/{example_id}/comments/{comment_id}: {abilities: [projects]}
DELETE /v1/projects/{project_id}/examples/{example_id}/comments/{comment_id}: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/examples/{example_id}/states: {abilities: [projects]}
POST /v1/projects/{project_id}/examples/{example_id}/states: {abilities: [projects]}
POST /v1/projects/{project_id}/label-upload: {abilities: [projects]}
GET /v1/projects/{project_id}/labels: {abilities: [projects]}
POST /v1/projects/{project_id}/labels: {abilities: [projects]}
DELETE /v1/projects/{project_id}/labels: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/labels/{label_id}: {abilities: [projects]}
PUT /v1/projects/{project_id}/labels/{label_id}: {abilities: [projects]}
PATCH /v1/projects/{project_id}/labels/{label_id}: {abilities: [projects]}
DELETE /v1/projects/{project_id}/labels/{label_id}: {abilities: [projects], approval: true}
POST /v1/projects/{project_id}/relation_type-upload: {abilities: [projects]}
GET /v1/projects/{project_id}/relation_types: {abilities: [projects]}
POST /v1/projects/{project_id}/relation_types: {abilities: [projects]}
DELETE /v1/projects/{project_id}/relation_types: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/relation_types/{relation_type_id}: {abilities: [projects]}
PUT /v1/projects/{project_id}/relation_types/{relation_type_id}: {abilities: [projects]}
PATCH /v1/projects/{project_id}/relation_types/{relation_type_id}: {abilities: [projects]}
DELETE /v1/projects/{project_id}/relation_types/{relation_type_id}: {abilities: [projects], approval: true}
GET /v1/projects/{project_id}/roles: {abilities: [projects]}
POST /v1/projects/{project_id}/roles: {non_delegable: true}
DELETE /v1/projects/{project_id}/roles: {non_delegable: true}
GET /v1/projects/{project_id}/roles/{rolemapping_id}: {abilities: [projects]}
PUT /v1/projects/{project_id}/roles/{rolemapping_id}: {non_delegable: true}
PATCH /v1/projects/{project_id}/roles/{rolemapping_id}: {non_delegable: true}
GET /v1/projects/{project_id}/statistics: {abilities: [projects]}
GET /v1/projects/{project_id}/tags: {abilities: [projects]}
POST /v1/projects/{project_id}/tags: {abilities: [projects]}
DELETE /v1/projects/{project_id}/tags/{tag_id}: {abilities: [projects], approval: true}
GET /v1/roles: {abilities: [roles]}
GET /v1/users: {abilities: [users]}
