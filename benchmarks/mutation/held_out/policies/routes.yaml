# The rules that `broker init` drafted, except that an assistant may read its own account and may not change a guest.
# DELETE /api/v2/task/{task_id}/ is left unlisted, since Fractal answers it with 405 for everyone.

GET /auth/current-user/: {abilities: [account]}
PATCH /auth/current-user/: {non_delegable: true}
GET /auth/current-user/profile-info/: {abilities: [account]}

GET /api/v2/project/{project_id}/dataset/: {abilities: [datasets]}
POST /api/v2/project/{project_id}/dataset/: {abilities: [datasets]}
POST /api/v2/project/{project_id}/dataset/import/: {abilities: [datasets]}
GET /api/v2/project/{project_id}/dataset/{dataset_id}/: {abilities: [datasets]}
PATCH /api/v2/project/{project_id}/dataset/{dataset_id}/: {abilities: [datasets]}
DELETE /api/v2/project/{project_id}/dataset/{dataset_id}/: {abilities: [datasets], approval: true}
GET /api/v2/project/{project_id}/dataset/{dataset_id}/export/: {abilities: [datasets]}
POST /api/v2/project/{project_id}/dataset/{dataset_id}/images/: {abilities: [datasets]}
PATCH /api/v2/project/{project_id}/dataset/{dataset_id}/images/: {abilities: [datasets]}
DELETE /api/v2/project/{project_id}/dataset/{dataset_id}/images/: {abilities: [datasets], approval: true}
POST /api/v2/project/{project_id}/dataset/{dataset_id}/images/query/: {abilities: [datasets], base: read}

GET /api/v2/project/: {abilities: [projects]}
POST /api/v2/project/: {abilities: [projects]}
GET /api/v2/project/{project_id}/: {abilities: [projects]}
PATCH /api/v2/project/{project_id}/: {abilities: [projects]}
DELETE /api/v2/project/{project_id}/: {abilities: [projects], approval: true}

GET /api/v2/project/invitation/: {abilities: [sharing]}
GET /api/v2/project/{project_id}/access/: {abilities: [sharing]}
DELETE /api/v2/project/{project_id}/access/: {non_delegable: true}
POST /api/v2/project/{project_id}/access/accept/: {non_delegable: true}
GET /api/v2/project/{project_id}/guest/: {abilities: [sharing]}
POST /api/v2/project/{project_id}/guest/: {non_delegable: true}
PATCH /api/v2/project/{project_id}/guest/: {non_delegable: true}
DELETE /api/v2/project/{project_id}/guest/: {non_delegable: true}

GET /api/v2/task-group/: {abilities: [tasks]}
GET /api/v2/task-group/activity/: {abilities: [tasks]}
GET /api/v2/task-group/activity/{task_group_activity_id}/: {abilities: [tasks]}
GET /api/v2/task-group/{task_group_id}/: {abilities: [tasks]}
PATCH /api/v2/task-group/{task_group_id}/: {abilities: [tasks]}
GET /api/v2/task/: {abilities: [tasks]}
POST /api/v2/task/: {abilities: [tasks]}
GET /api/v2/task/{task_id}/: {abilities: [tasks]}
PATCH /api/v2/task/{task_id}/: {abilities: [tasks]}

GET /api/v2/project/{project_id}/workflow/: {abilities: [workflows]}
POST /api/v2/project/{project_id}/workflow/: {abilities: [workflows]}
POST /api/v2/project/{project_id}/workflow/import/: {abilities: [workflows]}
GET /api/v2/project/{project_id}/workflow/{workflow_id}/: {abilities: [workflows]}
PATCH /api/v2/project/{project_id}/workflow/{workflow_id}/: {abilities: [workflows]}
DELETE /api/v2/project/{project_id}/workflow/{workflow_id}/: {abilities: [workflows], approval: true}
GET /api/v2/project/{project_id}/workflow/{workflow_id}/export/: {abilities: [workflows]}
GET /api/v2/project/{project_id}/workflow/{workflow_id}/type-filters-flow/: {abilities: [workflows]}
POST /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/: {abilities: [workflows]}
GET /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/{workflow_task_id}/: {abilities: [workflows]}
PATCH /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/{workflow_task_id}/: {abilities: [workflows]}
DELETE /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/{workflow_task_id}/: {abilities: [workflows], approval: true}
