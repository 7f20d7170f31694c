# dstack's own faults, which were found by reading its source. `--confirm` sends the requests of each.

- name: a-manager-demotes-an-admin
  cells: []
  requests:
    - 'manager POST /api/projects/acme/remove_members {"usernames": ["colleague"]}'
    - 'manager POST /api/projects/acme/add_members {"members": [{"username": "colleague", "project_role": "user"}]}'
    - 'manager POST /api/projects/acme/remove_members {"usernames": ["colleague"]}'
  first_shows: '^403'
  shows: '^200 (?!.*"colleague")'

- name: events-name-the-secrets
  cells: []
  requests:
    - member POST /api/project/acme/secrets/list
    - 'member POST /api/events/list {"include_target_types": ["secret"]}'
  first_shows: '^403'
  shows: '^200 .*ROCKET_KEY'
