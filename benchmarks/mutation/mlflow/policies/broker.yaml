name: MLflow
api_root: /api/2.0

product:
  openapi: openapi.yaml
