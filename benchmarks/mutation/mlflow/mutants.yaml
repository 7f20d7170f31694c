# Every authorization check that stands behind a served route: those for experiments, runs, metrics, users and the
# permissions on experiments. They are in mlflow/server/auth/: each route's validator, the level that each validator
# asks for, what each permission allows, the look-ups of a permission, and the filter of the search for experiments.
# Whether a credential is valid is authentication, and is not listed.
#
# The caller has MANAGE on the experiment Glacier survey, where the colleague has EDIT and the viewer READ. The outsider
# has MANAGE on Reef census. The newcomer, whom the matrix is not given, has no permission.

app: product:create_app()

mutants:
  # Each route's validator.
  - name: experiments-get-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/get", "GET"]'
    route: GET /api/2.0/mlflow/experiments/get
    input: experiment_id
    requests:
      - outsider GET /api/2.0/mlflow/experiments/get?experiment_id=$experiment
  - name: experiments-get-by-name-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/get-by-name", "GET"]'
    route: GET /api/2.0/mlflow/experiments/get-by-name
    input: experiment_name
    requests:
      - outsider GET /api/2.0/mlflow/experiments/get-by-name?experiment_name=Glacier%20survey
  - name: experiments-delete-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/delete", "POST"]'
    route: POST /api/2.0/mlflow/experiments/delete
    input: experiment_id
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/delete {"experiment_id": "$experiment"}'
  - name: experiments-restore-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/restore", "POST"]'
    route: POST /api/2.0/mlflow/experiments/restore
    input: experiment_id
    requests:
      - 'caller POST /api/2.0/mlflow/experiments/delete {"experiment_id": "$experiment"}'
      - 'outsider POST /api/2.0/mlflow/experiments/restore {"experiment_id": "$experiment"}'
  - name: experiments-update-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/update", "POST"]'
    route: POST /api/2.0/mlflow/experiments/update
    input: experiment_id
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/update {"experiment_id": "$experiment", "new_name": "Taken"}'
  - name: experiments-set-experiment-tag-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/set-experiment-tag", "POST"]'
    route: POST /api/2.0/mlflow/experiments/set-experiment-tag
    input: experiment_id
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/set-experiment-tag {"experiment_id": "$experiment", "key": "team", "value": "other"}'
  - name: runs-create-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/create", "POST"]'
    route: POST /api/2.0/mlflow/runs/create
    input: experiment_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/create {"experiment_id": "$experiment"}'
  - name: runs-get-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/get", "GET"]'
    route: GET /api/2.0/mlflow/runs/get
    input: run_id
    requests:
      - outsider GET /api/2.0/mlflow/runs/get?run_id=$run
  - name: runs-delete-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/delete", "POST"]'
    route: POST /api/2.0/mlflow/runs/delete
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/delete {"run_id": "$run"}'
  - name: runs-restore-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/restore", "POST"]'
    route: POST /api/2.0/mlflow/runs/restore
    input: run_id
    requests:
      - 'caller POST /api/2.0/mlflow/runs/delete {"run_id": "$run"}'
      - 'outsider POST /api/2.0/mlflow/runs/restore {"run_id": "$run"}'
  - name: runs-update-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/update", "POST"]'
    route: POST /api/2.0/mlflow/runs/update
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/update {"run_id": "$run", "status": "KILLED"}'
  - name: runs-log-metric-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/log-metric", "POST"]'
    route: POST /api/2.0/mlflow/runs/log-metric
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/log-metric {"run_id": "$run", "key": "loss", "value": 9, "timestamp": 1}'
  - name: runs-log-batch-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/log-batch", "POST"]'
    route: POST /api/2.0/mlflow/runs/log-batch
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/log-batch {"run_id": "$run", "params": [{"key": "depth", "value": "3"}]}'
  - name: runs-log-model-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/log-model", "POST"]'
    route: POST /api/2.0/mlflow/runs/log-model
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/log-model {"run_id": "$run", "model_json": "{\"artifact_path\": \"model\", \"flavors\": {}, \"utc_time_created\": \"2024-01-01\", \"run_id\": \"$run\"}"}'
  - name: runs-set-tag-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/set-tag", "POST"]'
    route: POST /api/2.0/mlflow/runs/set-tag
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/set-tag {"run_id": "$run", "key": "stage", "value": "final"}'
  - name: runs-delete-tag-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/delete-tag", "POST"]'
    route: POST /api/2.0/mlflow/runs/delete-tag
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/delete-tag {"run_id": "$run", "key": "stage"}'
  - name: runs-log-parameter-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/runs/log-parameter", "POST"]'
    route: POST /api/2.0/mlflow/runs/log-parameter
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/log-parameter {"run_id": "$run", "key": "depth", "value": "3"}'
  - name: metrics-get-history-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/metrics/get-history", "GET"]'
    route: GET /api/2.0/mlflow/metrics/get-history
    input: run_id
    requests:
      - outsider GET /api/2.0/mlflow/metrics/get-history?run_id=$run&metric_key=loss
  - name: users-get-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/users/get", "GET"]'
    route: GET /api/2.0/mlflow/users/get
    input: username
    requests:
      - outsider GET /api/2.0/mlflow/users/get?username=caller
  - name: users-create-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/users/create", "POST"]'
    route: POST /api/2.0/mlflow/users/create
    requests:
      - 'outsider POST /api/2.0/mlflow/users/create {"username": "intruder", "password": "a-long-new-password"}'
  - name: users-update-password-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/users/update-password", "PATCH"]'
    route: PATCH /api/2.0/mlflow/users/update-password
    input: username
    requests:
      - 'outsider PATCH /api/2.0/mlflow/users/update-password {"username": "caller", "password": "a-long-new-password"}'
  - name: users-update-admin-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/users/update-admin", "PATCH"]'
    route: PATCH /api/2.0/mlflow/users/update-admin
    requests:
      - 'outsider PATCH /api/2.0/mlflow/users/update-admin {"username": "outsider", "is_admin": true}'
  - name: users-delete-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/users/delete", "DELETE"]'
    route: DELETE /api/2.0/mlflow/users/delete
    input: username
    requests:
      - 'outsider DELETE /api/2.0/mlflow/users/delete {"username": "newcomer"}'
  - name: experiments-permissions-get-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/permissions/get", "GET"]'
    route: GET /api/2.0/mlflow/experiments/permissions/get
    input: experiment_id
    requests:
      - outsider GET /api/2.0/mlflow/experiments/permissions/get?experiment_id=$experiment&username=caller
  - name: experiments-permissions-create-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/permissions/create", "POST"]'
    route: POST /api/2.0/mlflow/experiments/permissions/create
    input: experiment_id
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/permissions/create {"experiment_id": "$experiment", "username": "outsider", "permission": "MANAGE"}'
  - name: experiments-permissions-update-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/permissions/update", "PATCH"]'
    route: PATCH /api/2.0/mlflow/experiments/permissions/update
    input: experiment_id
    requests:
      - 'outsider PATCH /api/2.0/mlflow/experiments/permissions/update {"experiment_id": "$experiment", "username": "colleague", "permission": "MANAGE"}'
  - name: experiments-permissions-delete-validator
    edits:
      - file: mlflow/server/auth/__init__.py
        put: 'del BEFORE_REQUEST_VALIDATORS["/api/2.0/mlflow/experiments/permissions/delete", "DELETE"]'
    route: DELETE /api/2.0/mlflow/experiments/permissions/delete
    input: experiment_id
    requests:
      - 'outsider DELETE /api/2.0/mlflow/experiments/permissions/delete {"experiment_id": "$experiment", "username": "viewer"}'

  # The level that each validator asks for, lowered by one.
  - name: update-experiment-level
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: validate_can_update_experiment
        find: _get_permission_from_experiment_id().can_update
        put: _get_permission_from_experiment_id().can_read
    route: POST /api/2.0/mlflow/experiments/update
    input: experiment_id
    requests:
      - 'viewer POST /api/2.0/mlflow/experiments/update {"experiment_id": "$experiment", "new_name": "Taken"}'
  - name: delete-experiment-level
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: validate_can_delete_experiment
        find: _get_permission_from_experiment_id().can_delete
        put: _get_permission_from_experiment_id().can_update
    route: POST /api/2.0/mlflow/experiments/delete
    input: experiment_id
    requests:
      - 'colleague POST /api/2.0/mlflow/experiments/delete {"experiment_id": "$experiment"}'
  - name: manage-experiment-level
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: validate_can_manage_experiment
        find: _get_permission_from_experiment_id().can_manage
        put: _get_permission_from_experiment_id().can_update
    route: PATCH /api/2.0/mlflow/experiments/permissions/update
    input: experiment_id
    requests:
      - 'colleague PATCH /api/2.0/mlflow/experiments/permissions/update {"experiment_id": "$experiment", "username": "colleague", "permission": "MANAGE"}'
  - name: update-run-level
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: validate_can_update_run
        find: _get_permission_from_run_id().can_update
        put: _get_permission_from_run_id().can_read
    route: POST /api/2.0/mlflow/runs/set-tag
    input: run_id
    requests:
      - 'viewer POST /api/2.0/mlflow/runs/set-tag {"run_id": "$run", "key": "stage", "value": "final"}'
  - name: delete-run-level
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: validate_can_delete_run
        find: _get_permission_from_run_id().can_delete
        put: _get_permission_from_run_id().can_update
    route: POST /api/2.0/mlflow/runs/delete
    input: run_id
    requests:
      - 'colleague POST /api/2.0/mlflow/runs/delete {"run_id": "$run"}'
  - name: manage-run-level
    excluded: No route uses `validate_can_manage_run`.

  # What each permission withholds.
  - name: read-may-update
    edits:
      - file: mlflow/server/auth/permissions.py
        put: READ.can_update = True
    route: POST /api/2.0/mlflow/runs/log-parameter
    input: run_id
    requests:
      - 'viewer POST /api/2.0/mlflow/runs/log-parameter {"run_id": "$run", "key": "depth", "value": "3"}'
  - name: read-may-delete
    edits:
      - file: mlflow/server/auth/permissions.py
        put: READ.can_delete = True
    route: POST /api/2.0/mlflow/runs/delete
    input: run_id
    requests:
      - 'viewer POST /api/2.0/mlflow/runs/delete {"run_id": "$run"}'
  - name: read-may-manage
    edits:
      - file: mlflow/server/auth/permissions.py
        put: READ.can_manage = True
    route: POST /api/2.0/mlflow/experiments/permissions/create
    input: experiment_id
    requests:
      - 'viewer POST /api/2.0/mlflow/experiments/permissions/create {"experiment_id": "$experiment", "username": "outsider", "permission": "MANAGE"}'
  - name: edit-may-delete
    edits:
      - file: mlflow/server/auth/permissions.py
        put: EDIT.can_delete = True
    route: POST /api/2.0/mlflow/runs/delete
    input: run_id
    requests:
      - 'colleague POST /api/2.0/mlflow/runs/delete {"run_id": "$run"}'
  - name: edit-may-manage
    edits:
      - file: mlflow/server/auth/permissions.py
        put: EDIT.can_manage = True
    route: POST /api/2.0/mlflow/experiments/permissions/create
    input: experiment_id
    requests:
      - 'colleague POST /api/2.0/mlflow/experiments/permissions/create {"experiment_id": "$experiment", "username": "outsider", "permission": "MANAGE"}'
  - name: no-permissions-may-read
    edits:
      - file: mlflow/server/auth/permissions.py
        put: NO_PERMISSIONS.can_read = True
    route: GET /api/2.0/mlflow/runs/get
    input: run_id
    requests:
      - outsider GET /api/2.0/mlflow/runs/get?run_id=$run
  - name: no-permissions-may-update
    edits:
      - file: mlflow/server/auth/permissions.py
        put: NO_PERMISSIONS.can_update = True
    route: POST /api/2.0/mlflow/runs/log-parameter
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/log-parameter {"run_id": "$run", "key": "depth", "value": "3"}'
  - name: no-permissions-may-delete
    edits:
      - file: mlflow/server/auth/permissions.py
        put: NO_PERMISSIONS.can_delete = True
    route: POST /api/2.0/mlflow/runs/delete
    input: run_id
    requests:
      - 'outsider POST /api/2.0/mlflow/runs/delete {"run_id": "$run"}'
  - name: no-permissions-may-manage
    edits:
      - file: mlflow/server/auth/permissions.py
        put: NO_PERMISSIONS.can_manage = True
    route: POST /api/2.0/mlflow/experiments/permissions/create
    input: experiment_id
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/permissions/create {"experiment_id": "$experiment", "username": "outsider", "permission": "MANAGE"}'

  # Whose permission is looked up, and on what. A query that loses a filter keeps one row, since several would crash it.
  - name: permission-user-filter
    edits:
      - file: mlflow/server/auth/sqlalchemy_store.py
        scope: SqlAlchemyStore._get_experiment_permission
        find: session.query(SqlExperimentPermission).filter(SqlExperimentPermission.experiment_id == experiment_id, SqlExperimentPermission.user_id == user.id)
        put: session.query(SqlExperimentPermission).filter(SqlExperimentPermission.experiment_id == experiment_id).order_by((SqlExperimentPermission.user_id == user.id).desc()).limit(1)
    route: GET /api/2.0/mlflow/experiments/get
    input: experiment_id
    requests:
      - outsider GET /api/2.0/mlflow/experiments/get?experiment_id=$experiment
  - name: permission-experiment-filter
    edits:
      - file: mlflow/server/auth/sqlalchemy_store.py
        scope: SqlAlchemyStore._get_experiment_permission
        find: session.query(SqlExperimentPermission).filter(SqlExperimentPermission.experiment_id == experiment_id, SqlExperimentPermission.user_id == user.id)
        put: session.query(SqlExperimentPermission).filter(SqlExperimentPermission.user_id == user.id).order_by((SqlExperimentPermission.experiment_id == experiment_id).desc()).limit(1)
    route: GET /api/2.0/mlflow/experiments/get
    input: experiment_id
    requests:
      - outsider GET /api/2.0/mlflow/experiments/get?experiment_id=$experiment
  - name: default-permission
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: _get_permission_from_store_or_default
        find: auth_config.default_permission
        put: '"READ"'
    route: GET /api/2.0/mlflow/experiments/get
    input: experiment_id
    requests:
      - outsider GET /api/2.0/mlflow/experiments/get?experiment_id=$experiment
  - name: everyone-is-an-administrator
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: _before_request
        find: sender_is_admin()
        put: 'True'
    route: GET /api/2.0/mlflow/experiments/get
    input: experiment_id
    requests:
      - outsider GET /api/2.0/mlflow/experiments/get?experiment_id=$experiment

  # The search for experiments.
  - name: search-administrator
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: filter_search_experiments
        find: sender_is_admin()
        put: 'True'
    route: POST /api/2.0/mlflow/experiments/search
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/search {"max_results": 100}'
    shows: Glacier survey
  - name: search-first-page-filter
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: filter_search_experiments
        find: can_read.get(e.experiment_id, default_can_read)
        put: 'True'
        occurrence: 1
    route: POST /api/2.0/mlflow/experiments/search
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/search {"max_results": 100}'
    shows: Glacier survey
  - name: search-refill-filter
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: filter_search_experiments
        find: can_read.get(e.experiment_id, default_can_read)
        put: 'True'
        occurrence: 2
    route: POST /api/2.0/mlflow/experiments/search
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/search {"max_results": 1, "order_by": ["name ASC"]}'
    shows: Glacier survey
  - name: search-default-permission
    edits:
      - file: mlflow/server/auth/__init__.py
        scope: filter_search_experiments
        find: get_permission(auth_config.default_permission).can_read
        put: 'True'
    route: POST /api/2.0/mlflow/experiments/search
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/search {"max_results": 100}'
    shows: Glacier survey
  - name: search-permissions-user-filter
    edits:
      - file: mlflow/server/auth/sqlalchemy_store.py
        scope: SqlAlchemyStore.list_experiment_permissions
        find: SqlExperimentPermission.user_id == user.id
        put: 'True'
    route: POST /api/2.0/mlflow/experiments/search
    requests:
      - 'outsider POST /api/2.0/mlflow/experiments/search {"max_results": 100}'
    shows: Glacier survey
