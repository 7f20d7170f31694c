# What the matrix finds in the unchanged RDMO. `--confirm` sends the requests.

- name: reading-a-page-moves-the-bookmark
  cells:
    - GET /api/v1/projects/projects/{parent_lookup_project}/pages/{id}/ own-request caller
    - GET /api/v1/projects/projects/{parent_lookup_project}/pages/{id}/ allowed
  requests:
    - caller GET /api/v1/projects/projects/1/pages/3/
    - caller GET /api/v1/projects/projects/1/pages/continue/
  shows: Costs
