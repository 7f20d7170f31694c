# Quetz's own faults, which the matrix finds in the unchanged product. `--confirm` sends the requests of each.

- name: anyone-takes-a-server-role-away
  cells:
    - PUT /api/users/{username}/role other-person outsider
    - PUT /api/users/{username}/role other-person anonymous
    - PUT /api/users/{username}/role foreign-id path.username
  requests:
    - 'nobody PUT /api/users/operator/role {}'
    - operator GET /api/users/operator/role
  shows: '^200 \{"role":null\}'

- name: anyone-signs-in-as-anyone
  cells:
    - GET /api/dummylogin/{username} other-person outsider
    - GET /api/dummylogin/{username} foreign-id path.username
  requests:
    - nobody GET /api/dummylogin/caller
  shows: '^307'

- name: a-refused-channel-is-created
  cells:
    - POST /api/channels other-value caller with body.actions[]=synchronize
    - POST /api/channels other-value caller with body.actions[]=synchronize_repodata
    - POST /api/channels other-value caller with body.actions[]=validate_packages
    - POST /api/channels other-value caller with query.mirror_api_key with body.actions[]=synchronize
    - POST /api/channels other-value caller with query.mirror_api_key with body.actions[]=synchronize_repodata
    - POST /api/channels other-value caller with query.mirror_api_key with body.actions[]=validate_packages
    - POST /api/channels other-person outsider with body.actions[]=synchronize
    - POST /api/channels other-person outsider with body.actions[]=synchronize_repodata
    - POST /api/channels other-person outsider with body.actions[]=validate_packages
  requests:
    - 'caller POST /api/channels {"name": "refused", "private": true, "actions": ["validate_packages"]}'
    - caller GET /api/channels/refused
  first_shows: '^403'
  shows: '^200 \{"name":"refused"'
