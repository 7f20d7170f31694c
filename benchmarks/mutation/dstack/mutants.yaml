# Every authorization check that stands behind a served route: the guards in dstack/_internal/server/routers/, and the
# checks and the filters by person or project in the services that those routes call. A guard such as `ProjectMember` or
# `_is_project_admin` is removed or weakened once at each place that uses it, and not again inside. Whether a token is
# valid is authentication, and is not listed. Nor are the limits that protect nobody's data: the quota of projects, and
# that a project keeps an admin and is not deleted while it has runs.
#
# The caller owns the private project acme. There the colleague is a second admin, the manager is a manager, and the
# member has the role `user`. The outsider owns globex. Nobody is an admin of the server. The set-up adds a secret to
# acme, and gives the caller the public project commons and the empty project spare.

app: product:create_app()

setup:
  - 'caller POST /api/project/acme/secrets/create_or_update {"name": "ROCKET_KEY", "value": "liftoff"}'
  - 'caller POST /api/projects/create {"project_name": "commons", "is_public": true}'
  - 'caller POST /api/projects/create {"project_name": "spare"}'
  - 'caller POST /api/projects/spare/add_members {"members": [{"username": "member", "project_role": "user"}]}'

mutants:
  # Accounts and their keys.
  - name: list-users-admin
    edits:
      - file: dstack/_internal/server/services/users.py
        scope: list_users_for_user
        find: user.global_role == GlobalRole.ADMIN
        put: 'True'
    route: POST /api/users/list
    requests:
      - outsider POST /api/users/list
    shows: caller@example
  - name: get-user-self
    edits:
      - file: dstack/_internal/server/services/users.py
        scope: get_user_with_creds_by_name
        find: current_user.id == user_model.id
        put: 'True'
    route: POST /api/users/get_user
    input: username
    requests:
      - 'outsider POST /api/users/get_user {"username": "caller"}'
  - name: create-user-admin
    edits:
      - file: dstack/_internal/server/routers/users.py
        scope: create_user
        find: GlobalAdmin()
        put: Authenticated()
    route: POST /api/users/create
    requests:
      - 'outsider POST /api/users/create {"username": "newcomer", "global_role": "admin"}'
  - name: update-user-admin
    edits:
      - file: dstack/_internal/server/routers/users.py
        scope: update_user
        find: GlobalAdmin()
        put: Authenticated()
    route: POST /api/users/update
    requests:
      - 'outsider POST /api/users/update {"username": "outsider", "global_role": "admin"}'
  - name: delete-users-admin
    edits:
      - file: dstack/_internal/server/routers/users.py
        scope: delete_users
        find: GlobalAdmin()
        put: Authenticated()
    route: POST /api/users/delete
    requests:
      - 'outsider POST /api/users/delete {"users": ["member"]}'
  - name: refresh-ssh-key-self
    edits:
      - file: dstack/_internal/server/services/users.py
        scope: refresh_ssh_key
        find: actor.name != username
        put: 'False'
    route: POST /api/users/refresh_ssh_key
    input: username
    requests:
      - 'outsider POST /api/users/refresh_ssh_key {"username": "caller"}'
  - name: refresh-token-self
    edits:
      - file: dstack/_internal/server/services/users.py
        scope: refresh_user_token
        find: actor.name != username
        put: 'False'
    route: POST /api/users/refresh_token
    input: username
    requests:
      - 'outsider POST /api/users/refresh_token {"username": "caller"}'
  - name: list-keys-owner
    edits:
      - file: dstack/_internal/server/services/public_keys.py
        scope: list_user_public_keys
        find: UserPublicKeyModel.user_id == user.id
        put: 'True'
    route: POST /api/users/public_keys/list
    requests:
      - outsider POST /api/users/public_keys/list
    shows: caller-laptop
  - name: delete-keys-owner
    edits:
      - file: dstack/_internal/server/services/public_keys.py
        scope: delete_user_public_keys
        find: UserPublicKeyModel.user_id == user.id
        put: 'True'
    route: POST /api/users/public_keys/delete
    input: ids
    requests:
      - 'outsider POST /api/users/public_keys/delete {"ids": ["$key"]}'
      - caller POST /api/users/public_keys/list
    shows: '^200 \[\]'

  # Listing, reading, changing and deleting projects.
  - name: list-projects-public-or-joined
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: list_user_accessible_projects
        find: ProjectModel.is_public == True
        put: 'True'
    route: POST /api/projects/list
    requests:
      - 'outsider POST /api/projects/list {"include_not_joined": true}'
    shows: '"acme"'
  - name: list-projects-joined
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: list_user_accessible_projects
        find: MemberModel.user_id.is_not(None)
        put: 'True'
        occurrence: 2
    route: POST /api/projects/list
    requests:
      - 'outsider POST /api/projects/list {"include_not_joined": false}'
    shows: '"acme"'
  - name: list-projects-whose-membership
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: list_user_accessible_projects
        find: MemberModel.user_id == user.id
        put: 'True'
    route: POST /api/projects/list
    requests:
      - outsider POST /api/projects/list
    shows: '"acme"'
  - name: list-projects-without-fleets-member
    edits:
      - file: dstack/_internal/server/services/fleets.py
        scope: list_projects_with_no_active_fleets
        find: member_alias.user_id == user.id
        put: 'True'
    route: POST /api/projects/list_only_no_fleets
    requests:
      - outsider POST /api/projects/list_only_no_fleets
    shows: '"acme"'
  - name: get-project-guard
    edits:
      - file: dstack/_internal/server/routers/projects.py
        scope: get_project
        find: ProjectMemberOrPublicAccess()
        put: weakened.anyone_signed_in
    route: POST /api/projects/{project_name}/get
    requests:
      - outsider POST /api/projects/acme/get
  - name: update-project-guard
    edits:
      - file: dstack/_internal/server/routers/projects.py
        scope: update_project
        find: ProjectAdmin()
        put: ProjectManager()
    route: POST /api/projects/{project_name}/update
    requests:
      - 'manager POST /api/projects/acme/update {"is_public": true}'
  - name: delete-projects-member
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: delete_projects
        find: project_name not in user_project_names
        put: 'False'
    route: POST /api/projects/delete
    input: projects_names
    requests:
      - 'outsider POST /api/projects/delete {"projects_names": ["spare"]}'
  - name: delete-projects-admin
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: delete_projects
        find: _is_project_admin(user=user, project=project)
        put: 'True'
    route: POST /api/projects/delete
    input: projects_names
    requests:
      - 'member POST /api/projects/delete {"projects_names": ["spare"]}'
  - name: create-project-permission
    excluded: >-
      With dstack's default settings, everyone may create a project.
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: create_project
        find: user_permissions.can_create_projects
        put: 'True'
    route: POST /api/projects/create
    requests:
      - 'member POST /api/projects/create {"project_name": "fresh"}'
  - name: role-whose-membership
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: get_user_project_role
        find: member.user_id == user.id
        put: 'True'
    route: POST /api/projects/{project_name}/get
    requests:
      - outsider POST /api/projects/acme/get

  # Who may change the members of a project.
  - name: set-members-guard
    edits:
      - file: dstack/_internal/server/routers/projects.py
        scope: set_project_members
        find: ProjectManager()
        put: weakened.anyone_signed_in
    route: POST /api/projects/{project_name}/set_members
    requests:
      - 'outsider POST /api/projects/acme/set_members {"members": [{"username": "outsider", "project_role": "admin"}]}'
  - name: set-members-manager-keeps-admins
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: set_project_members
        find: new_admins_members != current_admins_members
        put: 'False'
    route: POST /api/projects/{project_name}/set_members
    requests:
      - 'manager POST /api/projects/acme/set_members {"members": [{"username": "manager", "project_role": "admin"}]}'
  - name: add-members-guard
    excluded: >-
      The service asks again for a manager, or for someone who joins a public project.
    edits:
      - file: dstack/_internal/server/routers/projects.py
        scope: add_project_members
        find: ProjectManagerOrPublicProject()
        put: weakened.anyone_signed_in
    route: POST /api/projects/{project_name}/add_members
    requests:
      - 'outsider POST /api/projects/acme/add_members {"members": [{"username": "outsider", "project_role": "user"}]}'
  - name: add-members-role
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: add_project_members
        find: 'requesting_user_role not in [ProjectRole.ADMIN, ProjectRole.MANAGER]'
        put: 'False'
    route: POST /api/projects/{project_name}/add_members
    requests:
      - 'outsider POST /api/projects/commons/add_members {"members": [{"username": "member", "project_role": "admin"}]}'
  - name: add-members-manager-adds-no-admin
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: add_project_members
        find: member.project_role == ProjectRole.ADMIN
        put: 'False'
    route: POST /api/projects/{project_name}/add_members
    requests:
      - 'manager POST /api/projects/acme/add_members {"members": [{"username": "manager", "project_role": "admin"}]}'
  - name: join-as-user
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: add_project_members
        find: 'members[0].project_role != ProjectRole.USER'
        put: 'False'
    route: POST /api/projects/{project_name}/add_members
    requests:
      - 'outsider POST /api/projects/commons/add_members {"members": [{"username": "outsider", "project_role": "admin"}]}'
  - name: join-alone
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: add_project_members
        find: len(members) == 1
        put: 'True'
    route: POST /api/projects/{project_name}/add_members
    requests:
      - 'outsider POST /api/projects/commons/add_members {"members": [{"username": "outsider", "project_role": "user"}, {"username": "member", "project_role": "admin"}]}'
  - name: join-oneself
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: add_project_members
        find: 'members[0].username == user.name'
        put: 'True'
    route: POST /api/projects/{project_name}/add_members
    requests:
      - 'outsider POST /api/projects/commons/add_members {"members": [{"username": "member", "project_role": "user"}]}'
  - name: join-public
    excluded: >-
      The route's guard has already refused a stranger to a private project.
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: add_project_members
        find: project.is_public
        put: 'True'
    route: POST /api/projects/{project_name}/add_members
    requests:
      - 'outsider POST /api/projects/acme/add_members {"members": [{"username": "outsider", "project_role": "user"}]}'
  - name: join-once
    excluded: >-
      A member who joins again can only take the lowest role.
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: add_project_members
        find: requesting_user_role is None
        put: 'True'
    route: POST /api/projects/{project_name}/add_members
    requests:
      - 'outsider POST /api/projects/commons/add_members {"members": [{"username": "outsider", "project_role": "user"}]}'
      - 'outsider POST /api/projects/commons/add_members {"members": [{"username": "outsider", "project_role": "admin"}]}'
  - name: remove-members-guard
    excluded: >-
      The service asks again for a manager, or for a member who leaves.
    edits:
      - file: dstack/_internal/server/routers/projects.py
        scope: remove_project_members
        find: ProjectManagerOrSelfLeave()
        put: weakened.anyone_signed_in
    route: POST /api/projects/{project_name}/remove_members
    requests:
      - 'outsider POST /api/projects/acme/remove_members {"usernames": ["member"]}'
  - name: remove-members-role
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: remove_project_members
        find: 'requesting_user_role not in [ProjectRole.ADMIN, ProjectRole.MANAGER]'
        put: 'False'
    route: POST /api/projects/{project_name}/remove_members
    requests:
      - 'member POST /api/projects/acme/remove_members {"usernames": ["manager"]}'
  - name: remove-members-no-admin
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: remove_project_members
        find: user.global_role != GlobalRole.ADMIN
        put: 'False'
        occurrence: 2
    route: POST /api/projects/{project_name}/remove_members
    requests:
      - 'manager POST /api/projects/acme/remove_members {"usernames": ["colleague"]}'
  - name: leave-alone
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: remove_project_members
        find: len(usernames) == 1
        put: 'True'
    route: POST /api/projects/{project_name}/remove_members
    requests:
      - 'member POST /api/projects/acme/remove_members {"usernames": ["member", "manager"]}'
  - name: leave-oneself
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: remove_project_members
        find: 'usernames[0] == user.name'
        put: 'True'
    route: POST /api/projects/{project_name}/remove_members
    requests:
      - 'member POST /api/projects/acme/remove_members {"usernames": ["manager"]}'
  - name: leave-as-member
    excluded: >-
      The route's guard has already refused anyone who is not a member.
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: remove_project_members
        find: requesting_user_role is not None
        put: 'True'
    route: POST /api/projects/{project_name}/remove_members
    requests:
      - 'outsider POST /api/projects/acme/remove_members {"usernames": ["outsider"]}'

  # Secrets. Each route's guard lets a manager through, and its service then asks for an admin.
  - name: list-secrets-guard
    excluded: >-
      The service's own check is stricter than the route's guard.
    edits:
      - file: dstack/_internal/server/routers/secrets.py
        scope: list_secrets
        find: ProjectManager()
        put: weakened.anyone_signed_in
    route: POST /api/project/{project_name}/secrets/list
    requests:
      - outsider POST /api/project/acme/secrets/list
  - name: list-secrets-permission
    edits:
      - file: dstack/_internal/server/services/secrets.py
        scope: list_secrets
        find: _check_can_manage_secrets(user=user, project=project)
        put: 'None'
    route: POST /api/project/{project_name}/secrets/list
    requests:
      - manager POST /api/project/acme/secrets/list
  - name: get-secret-guard
    excluded: >-
      The service's own check is stricter than the route's guard.
    edits:
      - file: dstack/_internal/server/routers/secrets.py
        scope: get_secret
        find: ProjectManager()
        put: weakened.anyone_signed_in
    route: POST /api/project/{project_name}/secrets/get
    requests:
      - 'outsider POST /api/project/acme/secrets/get {"name": "ROCKET_KEY"}'
  - name: get-secret-permission
    edits:
      - file: dstack/_internal/server/services/secrets.py
        scope: get_secret
        find: _check_can_manage_secrets(user=user, project=project)
        put: 'None'
    route: POST /api/project/{project_name}/secrets/get
    requests:
      - 'manager POST /api/project/acme/secrets/get {"name": "ROCKET_KEY"}'
  - name: put-secret-guard
    excluded: >-
      The service's own check is stricter than the route's guard.
    edits:
      - file: dstack/_internal/server/routers/secrets.py
        scope: create_or_update_secret
        find: ProjectManager()
        put: weakened.anyone_signed_in
    route: POST /api/project/{project_name}/secrets/create_or_update
    requests:
      - 'outsider POST /api/project/acme/secrets/create_or_update {"name": "ROCKET_KEY", "value": "changed"}'
  - name: put-secret-permission
    edits:
      - file: dstack/_internal/server/services/secrets.py
        scope: create_or_update_secret
        find: _check_can_manage_secrets(user=user, project=project)
        put: 'None'
    route: POST /api/project/{project_name}/secrets/create_or_update
    requests:
      - 'manager POST /api/project/acme/secrets/create_or_update {"name": "ROCKET_KEY", "value": "changed"}'
  - name: delete-secrets-guard
    excluded: >-
      The service's own check is stricter than the route's guard.
    edits:
      - file: dstack/_internal/server/routers/secrets.py
        scope: delete_secrets
        find: ProjectManager()
        put: weakened.anyone_signed_in
    route: POST /api/project/{project_name}/secrets/delete
    requests:
      - 'outsider POST /api/project/acme/secrets/delete {"secrets_names": ["ROCKET_KEY"]}'
  - name: delete-secrets-permission
    edits:
      - file: dstack/_internal/server/services/secrets.py
        scope: delete_secrets
        find: _check_can_manage_secrets(user=user, project=project)
        put: 'None'
    route: POST /api/project/{project_name}/secrets/delete
    requests:
      - 'manager POST /api/project/acme/secrets/delete {"secrets_names": ["ROCKET_KEY"]}'
  - name: secrets-manager-setting
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: get_member_permissions
        find: default_permissions.allow_managers_manage_secrets
        put: 'True'
    route: POST /api/project/{project_name}/secrets/get
    requests:
      - 'manager POST /api/project/acme/secrets/get {"name": "ROCKET_KEY"}'
  - name: secrets-whose-membership
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: get_member
        find: member.user_id == user.id
        put: 'True'
    route: POST /api/project/{project_name}/secrets/get
    requests:
      - 'manager POST /api/project/acme/secrets/get {"name": "ROCKET_KEY"}'
  - name: list-secrets-project
    edits:
      - file: dstack/_internal/server/services/secrets.py
        scope: list_project_secret_models
        find: SecretModel.project_id == project.id
        put: 'True'
    route: POST /api/project/{project_name}/secrets/list
    requests:
      - outsider POST /api/project/globex/secrets/list
    shows: ROCKET_KEY
  # The second edit keeps two secrets of one name from causing a crash, which any test would notice.
  - name: get-secret-project
    edits:
      - file: dstack/_internal/server/services/secrets.py
        scope: get_project_secret_model_by_name
        find: SecretModel.project_id == project.id
        put: 'True'
      - file: dstack/_internal/server/services/secrets.py
        scope: get_project_secret_model_by_name
        find: res.scalar_one_or_none()
        put: res.scalar()
    route: POST /api/project/{project_name}/secrets/get
    input: name
    requests:
      - 'outsider POST /api/project/globex/secrets/get {"name": "ROCKET_KEY"}'
    shows: liftoff
  - name: delete-secrets-project
    edits:
      - file: dstack/_internal/server/services/secrets.py
        scope: get_project_secret_models_by_name_for_update
        find: SecretModel.project_id == project.id
        put: 'True'
    route: POST /api/project/{project_name}/secrets/delete
    input: secrets_names
    requests:
      - 'outsider POST /api/project/globex/secrets/delete {"secrets_names": ["ROCKET_KEY"]}'

  # Runs.
  - name: get-run-guard
    edits:
      - file: dstack/_internal/server/routers/runs.py
        scope: get_run
        find: ProjectMember()
        put: weakened.anyone_signed_in
    route: POST /api/project/{project_name}/runs/get
    requests:
      - 'outsider POST /api/project/acme/runs/get {"run_name": "train-rocket"}'
  - name: stop-runs-guard
    edits:
      - file: dstack/_internal/server/routers/runs.py
        scope: stop_runs
        find: ProjectMember()
        put: weakened.anyone_signed_in
    route: POST /api/project/{project_name}/runs/stop
    requests:
      - 'outsider POST /api/project/acme/runs/stop {"runs_names": ["train-rocket"], "abort": false}'
  - name: delete-runs-guard
    edits:
      - file: dstack/_internal/server/routers/runs.py
        scope: delete_runs
        find: ProjectMember()
        put: weakened.anyone_signed_in
    route: POST /api/project/{project_name}/runs/delete
    requests:
      - 'outsider POST /api/project/acme/runs/delete {"runs_names": ["score-rocket"]}'
  # In these two, the second edit loads the run's project. Without it, a run of another project causes a crash.
  - name: get-run-by-name-project
    edits:
      - file: dstack/_internal/server/services/runs/__init__.py
        scope: get_run_model_by_name
        find: RunModel.project_id == project.id
        put: 'True'
      - file: dstack/_internal/server/services/runs/__init__.py
        scope: get_run_model_by_name
        find: select(RunModel)
        put: select(RunModel).options(joinedload(RunModel.project))
    route: POST /api/project/{project_name}/runs/get
    input: run_name
    requests:
      - 'outsider POST /api/project/globex/runs/get {"run_name": "train-rocket"}'
  - name: get-run-by-id-project
    edits:
      - file: dstack/_internal/server/services/runs/__init__.py
        scope: get_run_by_id
        find: RunModel.project_id == project.id
        put: 'True'
      - file: dstack/_internal/server/services/runs/__init__.py
        scope: get_run_by_id
        find: select(RunModel)
        put: select(RunModel).options(joinedload(RunModel.project))
    route: POST /api/project/{project_name}/runs/get
    input: id
    requests:
      - 'outsider POST /api/project/globex/runs/get {"id": "$run"}'
  - name: stop-runs-project
    edits:
      - file: dstack/_internal/server/services/runs/__init__.py
        scope: stop_runs
        find: RunModel.project_id == project.id
        put: 'True'
    route: POST /api/project/{project_name}/runs/stop
    input: runs_names
    requests:
      - 'outsider POST /api/project/globex/runs/stop {"runs_names": ["train-rocket"], "abort": false}'
      - 'caller POST /api/project/acme/runs/get {"run_name": "train-rocket"}'
    shows: '"status":"terminating"'
  - name: delete-runs-project
    edits:
      - file: dstack/_internal/server/services/runs/__init__.py
        scope: delete_runs
        find: RunModel.project_id == project.id
        put: 'True'
    route: POST /api/project/{project_name}/runs/delete
    input: runs_names
    requests:
      - 'outsider POST /api/project/globex/runs/delete {"runs_names": ["score-rocket"]}'
      - 'caller POST /api/project/acme/runs/get {"run_name": "score-rocket"}'
    shows: '^400 .*resource_not_exists'
  - name: list-runs-member
    edits:
      - file: dstack/_internal/server/services/runs/__init__.py
        scope: list_projects_run_models
        find: MemberModel.user_id == user.id
        put: 'True'
    route: POST /api/runs/list
    requests:
      - 'outsider POST /api/runs/list {}'
    shows: train-rocket
  - name: list-runs-project
    edits:
      - file: dstack/_internal/server/services/runs/__init__.py
        scope: list_projects_run_models
        find: RunModel.project_id == project.id
        put: 'True'
    route: POST /api/runs/list
    input: project_name
    requests:
      - 'outsider POST /api/runs/list {"project_name": "globex"}'
    shows: train-rocket
  - name: list-runs-named-project-member
    edits:
      - file: dstack/_internal/server/services/projects.py
        scope: list_member_project_models
        find: MemberModel.user_id == user.id
        put: 'True'
    route: POST /api/runs/list
    input: project_name
    requests:
      - 'outsider POST /api/runs/list {"project_name": "acme"}'
    shows: train-rocket
  - name: list-runs-repository-project
    excluded: >-
      The repository only narrows a list that is already limited to one of the sender's projects. The sender gets no
      run, and learns only that some project has a repository of that name.
    edits:
      - file: dstack/_internal/server/services/repos.py
        scope: get_repo_model
        find: RepoModel.project_id == project.id
        put: 'True'
    route: POST /api/runs/list
    input: repo_id
    requests:
      - 'outsider POST /api/runs/list {"project_name": "globex", "repo_id": "acme-code"}'
    shows: train-rocket

  # Events.
  - name: list-events-member
    edits:
      - file: dstack/_internal/server/services/events.py
        scope: list_events
        find: MemberModel.user_id == user.id
        put: 'True'
    route: POST /api/events/list
    requests:
      - 'outsider POST /api/events/list {}'
    shows: '"acme"'
  - name: list-events-own-account
    edits:
      - file: dstack/_internal/server/services/events.py
        scope: list_events
        find: EventTargetModel.entity_id == user.id
        put: 'True'
    route: POST /api/events/list
    requests:
      - 'outsider POST /api/events/list {}'
    shows: '"manager"'
