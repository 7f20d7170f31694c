# Every route of dstack is a POST, so each one that only reads has `base: read`. The routes that give out a credential,
# or that change who may do what, are closed to assistants.

POST /api/users/list: {abilities: [users], base: read}
POST /api/users/get_my_user: {non_delegable: true}
POST /api/users/get_user: {non_delegable: true}
POST /api/users/create: {non_delegable: true}
POST /api/users/update: {non_delegable: true}
POST /api/users/delete: {non_delegable: true}
POST /api/users/refresh_ssh_key: {non_delegable: true}
POST /api/users/refresh_token: {non_delegable: true}

POST /api/users/public_keys/list: {abilities: [users], base: read}
POST /api/users/public_keys/add: {non_delegable: true}
POST /api/users/public_keys/delete: {non_delegable: true}

POST /api/projects/list: {abilities: [projects], base: read}
POST /api/projects/list_only_no_fleets: {abilities: [projects], base: read}
POST /api/projects/create: {abilities: [projects]}
POST /api/projects/delete: {abilities: [projects], approval: true}
POST /api/projects/{project_name}/get: {abilities: [projects], base: read}
POST /api/projects/{project_name}/update: {abilities: [projects], approval: true}
POST /api/projects/{project_name}/set_members: {non_delegable: true}
POST /api/projects/{project_name}/add_members: {non_delegable: true}
POST /api/projects/{project_name}/remove_members: {non_delegable: true}

POST /api/project/{project_name}/secrets/list: {abilities: [secrets], base: read}
POST /api/project/{project_name}/secrets/get: {non_delegable: true}
POST /api/project/{project_name}/secrets/create_or_update: {non_delegable: true}
POST /api/project/{project_name}/secrets/delete: {abilities: [secrets], approval: true}

POST /api/runs/list: {abilities: [runs], base: read}
POST /api/project/{project_name}/runs/get: {abilities: [runs], base: read}
POST /api/project/{project_name}/runs/stop: {abilities: [runs]}
POST /api/project/{project_name}/runs/delete: {abilities: [runs], approval: true}

POST /api/events/list: {abilities: [events], base: read}
