# describe.py writes this file.
openapi: 3.1.0
info: {title: MLflow, version: 2.22.5}
paths:
  /api/2.0/mlflow/experiments/get-by-name:
    get:
      parameters:
      - name: experiment_name
        in: query
        required: true
        schema: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/create:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                name: {type: string}
                artifact_location: {type: string}
                tags:
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      value: {type: string}
              required: [name]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/search:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                max_results: {type: integer}
                page_token: {type: string}
                filter: {type: string}
                order_by:
                  type: array
                  items: {type: string}
                view_type:
                  type: string
                  enum: [ACTIVE_ONLY, DELETED_ONLY, ALL]
      responses:
        '200': {description: The request succeeded.}
    get:
      parameters:
      - name: max_results
        in: query
        required: false
        schema: {type: integer}
      - name: page_token
        in: query
        required: false
        schema: {type: string}
      - name: filter
        in: query
        required: false
        schema: {type: string}
      - name: order_by
        in: query
        required: false
        schema:
          type: array
          items: {type: string}
      - name: view_type
        in: query
        required: false
        schema:
          type: string
          enum: [ACTIVE_ONLY, DELETED_ONLY, ALL]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/get:
    get:
      parameters:
      - name: experiment_id
        in: query
        required: true
        schema: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/delete:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                experiment_id: {type: string}
              required: [experiment_id]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/restore:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                experiment_id: {type: string}
              required: [experiment_id]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/update:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                experiment_id: {type: string}
                new_name: {type: string}
              required: [experiment_id]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/create:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                experiment_id: {type: string}
                user_id: {type: string}
                run_name: {type: string}
                start_time: {type: integer}
                tags:
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      value: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/update:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
                run_uuid: {type: string}
                status:
                  type: string
                  enum: [RUNNING, SCHEDULED, FINISHED, FAILED, KILLED]
                end_time: {type: integer}
                run_name: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/delete:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
              required: [run_id]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/restore:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
              required: [run_id]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/log-metric:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
                run_uuid: {type: string}
                key: {type: string}
                value: {type: number}
                timestamp: {type: integer}
                step: {type: integer}
              required: [key, value, timestamp]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/log-parameter:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
                run_uuid: {type: string}
                key: {type: string}
                value: {type: string}
              required: [key, value]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/set-experiment-tag:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                experiment_id: {type: string}
                key: {type: string}
                value: {type: string}
              required: [experiment_id, key, value]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/set-tag:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
                run_uuid: {type: string}
                key: {type: string}
                value: {type: string}
              required: [key, value]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/delete-tag:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
                key: {type: string}
              required: [run_id, key]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/get:
    get:
      parameters:
      - name: run_id
        in: query
        required: false
        schema: {type: string}
      - name: run_uuid
        in: query
        required: false
        schema: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/search:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                experiment_ids:
                  type: array
                  items: {type: string}
                filter: {type: string}
                run_view_type:
                  type: string
                  enum: [ACTIVE_ONLY, DELETED_ONLY, ALL]
                max_results: {type: integer}
                order_by:
                  type: array
                  items: {type: string}
                page_token: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/metrics/get-history:
    get:
      parameters:
      - name: run_id
        in: query
        required: false
        schema: {type: string}
      - name: run_uuid
        in: query
        required: false
        schema: {type: string}
      - name: metric_key
        in: query
        required: true
        schema: {type: string}
      - name: page_token
        in: query
        required: false
        schema: {type: string}
      - name: max_results
        in: query
        required: false
        schema: {type: integer}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/log-batch:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
                metrics:
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      value: {type: number}
                      timestamp: {type: integer}
                      step: {type: integer}
                params:
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      value: {type: string}
                tags:
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      value: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/log-model:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
                model_json: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/runs/log-inputs:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                run_id: {type: string}
                datasets:
                  type: array
                  items:
                    type: object
                    properties:
                      tags:
                        type: array
                        items:
                          type: object
                          properties:
                            key: {type: string}
                            value: {type: string}
                          required: [key, value]
                      dataset:
                        type: object
                        properties:
                          name: {type: string}
                          digest: {type: string}
                          source_type: {type: string}
                          source: {type: string}
                          schema: {type: string}
                          profile: {type: string}
                        required: [name, digest, source_type, source]
                    required: [dataset]
              required: [run_id]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/users/create:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                username: {type: string}
                password: {type: string}
              required: [username, password]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/users/get:
    get:
      parameters:
      - name: username
        in: query
        required: true
        schema: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/users/update-password:
    patch:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                username: {type: string}
                password: {type: string}
              required: [username, password]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/users/update-admin:
    patch:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                username: {type: string}
                is_admin: {type: boolean}
              required: [username, is_admin]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/users/delete:
    delete:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                username: {type: string}
              required: [username]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/permissions/create:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                experiment_id: {type: string}
                username: {type: string}
                permission:
                  type: string
                  enum: [READ, EDIT, MANAGE, NO_PERMISSIONS]
              required: [experiment_id, username, permission]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/permissions/get:
    get:
      parameters:
      - name: experiment_id
        in: query
        required: true
        schema: {type: string}
      - name: username
        in: query
        required: true
        schema: {type: string}
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/permissions/update:
    patch:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                experiment_id: {type: string}
                username: {type: string}
                permission:
                  type: string
                  enum: [READ, EDIT, MANAGE, NO_PERMISSIONS]
              required: [experiment_id, username, permission]
      responses:
        '200': {description: The request succeeded.}
  /api/2.0/mlflow/experiments/permissions/delete:
    delete:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                experiment_id: {type: string}
                username: {type: string}
              required: [experiment_id, username]
      responses:
        '200': {description: The request succeeded.}
