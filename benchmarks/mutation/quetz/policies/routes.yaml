# The rules that `broker init` drafted. These are left unlisted: the pages, downloads and health checks, the sign-in for
# development, /api/me (which takes only a cookie), and POST /api/jobs (which is for the server's operators).

GET /api/api-keys: {non_delegable: true}
POST /api/api-keys: {non_delegable: true}
DELETE /api/api-keys/{key}: {non_delegable: true}

GET /api/channels: {abilities: [channels]}
POST /api/channels: {abilities: [channels]}
GET /api/channels/{channel_name}: {abilities: [channels]}
PATCH /api/channels/{channel_name}: {abilities: [channels]}
DELETE /api/channels/{channel_name}: {abilities: [channels], approval: true}
PUT /api/channels/{channel_name}/actions: {abilities: [channels], approval: true}
GET /api/channels/{channel_name}/members: {abilities: [channels]}
POST /api/channels/{channel_name}/members: {non_delegable: true}
DELETE /api/channels/{channel_name}/members: {non_delegable: true}
GET /api/channels/{channel_name}/mirrors: {abilities: [channels]}
POST /api/channels/{channel_name}/mirrors: {abilities: [channels]}
DELETE /api/channels/{channel_name}/mirrors/{mirror_id}: {abilities: [channels], approval: true}
GET /api/paginated/channels: {abilities: [channels]}

POST /api/channels/{channel_name}/files/: {abilities: [files], approval: true}
POST /api/channels/{channel_name}/packages/{package_name}/files/: {abilities: [files], approval: true}

GET /api/jobs: {abilities: [jobs]}
GET /api/jobs/{job_id}: {abilities: [jobs]}
PATCH /api/jobs/{job_id}: {abilities: [jobs], approval: true}
GET /api/jobs/{job_id}/tasks: {abilities: [jobs]}

GET /metrics/channels/{channel_name}: {abilities: [metrics]}
GET /metrics/channels/{channel_name}/packages/{package_name}/versions/{platform}/{filename}: {abilities: [metrics]}

GET /api/channels/{channel_name}/packages: {abilities: [packages]}
POST /api/channels/{channel_name}/packages: {abilities: [packages]}
GET /api/channels/{channel_name}/packages/{package_name}: {abilities: [packages]}
DELETE /api/channels/{channel_name}/packages/{package_name}: {abilities: [packages], approval: true}
GET /api/channels/{channel_name}/packages/{package_name}/members: {abilities: [packages]}
POST /api/channels/{channel_name}/packages/{package_name}/members: {non_delegable: true}
GET /api/channels/{channel_name}/packages/{package_name}/versions: {abilities: [packages]}
GET /api/channels/{channel_name}/packages/{package_name}/versions/{platform}/{filename}: {abilities: [packages]}
DELETE /api/channels/{channel_name}/packages/{package_name}/versions/{platform}/{filename}: {abilities: [packages], approval: true}
GET /api/paginated/channels/{channel_name}/packages: {abilities: [packages]}
GET /api/paginated/channels/{channel_name}/packages/{package_name}/versions: {abilities: [packages]}

GET /api/channels/search/: {abilities: [search]}
GET /api/packages/search/: {abilities: [search]}

POST /api/channels/{channel_name}/upload/{filename}: {abilities: [upload], approval: true}

GET /api/paginated/users: {abilities: [users]}
GET /api/paginated/users/{username}/channels: {abilities: [users]}
GET /api/paginated/users/{username}/packages: {abilities: [users]}
GET /api/users: {abilities: [users]}
GET /api/users/{username}: {abilities: [users]}
DELETE /api/users/{username}: {non_delegable: true}
GET /api/users/{username}/channels: {abilities: [users]}
GET /api/users/{username}/packages: {abilities: [users]}
GET /api/users/{username}/role: {abilities: [users]}
PUT /api/users/{username}/role: {non_delegable: true}
