# Faults of the unchanged Fractal, found by reading its source. `--confirm` sends the requests.

- name: sharing-a-task-names-a-foreign-group
  cells: []
  requests:
    - 'outsider POST /api/v2/task/?user_group_id=2 {"name": "Count nuclei", "command_non_parallel": "count"}'
    - 'caller PATCH /api/v2/task-group/1/ {"user_group_id": 2}'
  shows: ^422 .*Retina lab

- name: an-image-may-lie-outside-the-senders-folders
  cells: []
  requests:
    - 'caller POST /api/v2/project/1/dataset/import/ {"name": "Everything", "zarr_dir": "/data/caller"}'
    - 'caller POST /api/v2/project/1/dataset/3/images/ {"zarr_url": "/data/caller2/plate.zarr"}'
    - caller GET /api/v2/project/1/dataset/3/export/
  shows: ^200 .*/data/caller2/plate
