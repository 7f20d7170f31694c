# MLflow's own faults, which were found by reading its source. `--confirm` sends the requests of each. `cells` are
# those that it turns red, and is empty for a fault that the drafted matrix does not find.

- name: anyone-searches-any-experiments-runs
  cells:
    - POST /api/2.0/mlflow/runs/search other-person outsider
    - POST /api/2.0/mlflow/runs/search other-person outsider once removed as experiment permission
    - POST /api/2.0/mlflow/runs/search foreign-id body.experiment_ids[]
    - POST /api/2.0/mlflow/runs/search foreign-id body.experiment_ids[] after an own id
    - POST /api/2.0/mlflow/runs/search foreign-id body.experiment_ids[] before an own id
  requests:
    - outsider GET /api/2.0/mlflow/runs/get?run_id=$run
    - 'outsider POST /api/2.0/mlflow/runs/search {"experiment_ids": ["$experiment"]}'
  first_shows: '^403'
  shows: Glacier survey baseline

- name: anyone-logs-inputs-to-any-run
  cells:
    - POST /api/2.0/mlflow/runs/log-inputs other-person outsider
    - POST /api/2.0/mlflow/runs/log-inputs other-person outsider once removed as experiment permission
    - POST /api/2.0/mlflow/runs/log-inputs foreign-id body.run_id
  requests:
    - 'outsider POST /api/2.0/mlflow/runs/log-inputs {"run_id": "$run", "datasets": [{"dataset": {"name": "planted", "digest": "1", "source_type": "local", "source": "here"}}]}'
    - caller GET /api/2.0/mlflow/runs/get?run_id=$run
  first_shows: '^200'
  shows: planted
