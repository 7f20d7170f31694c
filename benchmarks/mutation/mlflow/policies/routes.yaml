# The rules that `broker init` drafted, with an ability for each part of the API.

POST /api/2.0/mlflow/experiments/create: {abilities: [experiments]}
POST /api/2.0/mlflow/experiments/delete: {abilities: [experiments], approval: true}
GET /api/2.0/mlflow/experiments/get: {abilities: [experiments]}
GET /api/2.0/mlflow/experiments/get-by-name: {abilities: [experiments]}
POST /api/2.0/mlflow/experiments/permissions/create: {non_delegable: true}
DELETE /api/2.0/mlflow/experiments/permissions/delete: {non_delegable: true}
GET /api/2.0/mlflow/experiments/permissions/get: {abilities: [experiments]}
PATCH /api/2.0/mlflow/experiments/permissions/update: {non_delegable: true}
POST /api/2.0/mlflow/experiments/restore: {abilities: [experiments], approval: true}
GET /api/2.0/mlflow/experiments/search: {abilities: [experiments]}
POST /api/2.0/mlflow/experiments/search: {abilities: [experiments], base: read}
POST /api/2.0/mlflow/experiments/set-experiment-tag: {abilities: [experiments]}
POST /api/2.0/mlflow/experiments/update: {abilities: [experiments]}

GET /api/2.0/mlflow/metrics/get-history: {abilities: [metrics]}

POST /api/2.0/mlflow/runs/create: {abilities: [runs]}
POST /api/2.0/mlflow/runs/delete: {abilities: [runs], approval: true}
POST /api/2.0/mlflow/runs/delete-tag: {abilities: [runs], approval: true}
GET /api/2.0/mlflow/runs/get: {abilities: [runs]}
POST /api/2.0/mlflow/runs/log-batch: {abilities: [runs], approval: true}
POST /api/2.0/mlflow/runs/log-inputs: {abilities: [runs]}
POST /api/2.0/mlflow/runs/log-metric: {abilities: [runs]}
POST /api/2.0/mlflow/runs/log-model: {abilities: [runs]}
POST /api/2.0/mlflow/runs/log-parameter: {abilities: [runs]}
POST /api/2.0/mlflow/runs/restore: {abilities: [runs], approval: true}
POST /api/2.0/mlflow/runs/search: {abilities: [runs], base: read}
POST /api/2.0/mlflow/runs/set-tag: {abilities: [runs]}
POST /api/2.0/mlflow/runs/update: {abilities: [runs]}

POST /api/2.0/mlflow/users/create: {non_delegable: true}
DELETE /api/2.0/mlflow/users/delete: {non_delegable: true}
GET /api/2.0/mlflow/users/get: {abilities: [users]}
PATCH /api/2.0/mlflow/users/update-admin: {non_delegable: true}
PATCH /api/2.0/mlflow/users/update-password: {non_delegable: true}
