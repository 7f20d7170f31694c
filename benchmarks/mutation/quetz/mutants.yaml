# Every authorization check that stands behind a route under /api/ or /metrics/: those in quetz/main.py, jobs/api.py,
# metrics/api.py, tasks/common.py, deps.py and authorization.py, and the filters by owner, channel or package in
# quetz/dao.py. Whether a key is valid (`get_valid_api_key`, `assert_user`, `assert_owner`) is authentication, and is
# not listed. Nor are the filters that only the background workers use.
#
# The caller owns the private channel acme, where the colleague is a maintainer and the viewer a member. The outsider
# owns globex. The viewer has no role on the server, and the other three are members of it. The operator, whom the
# matrix is not given, is a maintainer of the server.

app: product:create_app()

setup:
  - 'caller POST /api/channels/acme/packages/rocket/members {"username": "colleague", "role": "maintainer"}'

mutants:
  # Each handler's check that the caller may read the channel or the package.
  - name: get-channel-read
    edits:
      - file: quetz/main.py
        scope: get_channel
        find: get_channel_allow_proxy
        put: weakened.any_channel
    route: GET /api/channels/{channel_name}
    requests:
      - outsider GET /api/channels/acme
  - name: get-channel-mirrors-read
    edits:
      - file: quetz/main.py
        scope: get_channel_mirrors
        find: get_channel_or_fail
        put: weakened.any_channel
    route: GET /api/channels/{channel_name}/mirrors
    requests:
      - outsider GET /api/channels/acme/mirrors
  - name: get-packages-read
    edits:
      - file: quetz/main.py
        scope: get_packages
        find: get_channel_or_fail
        put: weakened.any_channel
    route: GET /api/channels/{channel_name}/packages
    requests:
      - outsider GET /api/channels/acme/packages
  - name: get-paginated-packages-read
    edits:
      - file: quetz/main.py
        scope: get_paginated_packages
        find: get_channel_or_fail
        put: weakened.any_channel
    route: GET /api/paginated/channels/{channel_name}/packages
    requests:
      - outsider GET /api/paginated/channels/acme/packages
  - name: get-package-read
    edits:
      - file: quetz/main.py
        scope: get_package
        find: get_package_or_fail
        put: weakened.any_package
    route: GET /api/channels/{channel_name}/packages/{package_name}
    requests:
      - outsider GET /api/channels/acme/packages/rocket
  - name: get-package-members-read
    edits:
      - file: quetz/main.py
        scope: get_package_members
        find: get_package_or_fail
        put: weakened.any_package
    route: GET /api/channels/{channel_name}/packages/{package_name}/members
    requests:
      - outsider GET /api/channels/acme/packages/rocket/members
  - name: get-package-versions-read
    edits:
      - file: quetz/main.py
        scope: get_package_versions
        find: get_package_or_fail
        put: weakened.any_package
    route: GET /api/channels/{channel_name}/packages/{package_name}/versions
    requests:
      - outsider GET /api/channels/acme/packages/rocket/versions
  - name: get-paginated-package-versions-read
    edits:
      - file: quetz/main.py
        scope: get_paginated_package_versions
        find: get_package_or_fail
        put: weakened.any_package
    route: GET /api/paginated/channels/{channel_name}/packages/{package_name}/versions
    requests:
      - outsider GET /api/paginated/channels/acme/packages/rocket/versions
  - name: get-package-version-read
    edits:
      - file: quetz/main.py
        scope: get_package_version
        find: get_package_or_fail
        put: weakened.any_package
    route: GET /api/channels/{channel_name}/packages/{package_name}/versions/{platform}/{filename}
    requests:
      - outsider GET /api/channels/acme/packages/rocket/versions/noarch/rocket-1.0-0.tar.bz2
  - name: get-package-version-metrics-read
    edits:
      - file: quetz/metrics/api.py
        scope: get_package_version_metrics
        find: get_package_or_fail
        put: weakened.any_package
    route: GET /metrics/channels/{channel_name}/packages/{package_name}/versions/{platform}/{filename}
    requests:
      - outsider GET /metrics/channels/acme/packages/rocket/versions/noarch/rocket-1.0-0.tar.bz2
  - name: post-channel-mirror-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: post_channel_mirror
        find: get_channel_or_fail
        put: weakened.any_channel
    route: POST /api/channels/{channel_name}/mirrors
    requests:
      - 'outsider POST /api/channels/acme/mirrors {"url": "https://other.example.com/get/acme"}'
  - name: delete-channel-mirror-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: delete_channel_mirror
        find: get_channel_or_fail
        put: weakened.any_channel
    route: DELETE /api/channels/{channel_name}/mirrors/{mirror_id}
    requests:
      - outsider DELETE /api/channels/acme/mirrors/$mirror
  - name: delete-channel-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: delete_channel
        find: get_channel_allow_proxy
        put: weakened.any_channel
    route: DELETE /api/channels/{channel_name}
    requests:
      - outsider DELETE /api/channels/acme
  - name: put-mirror-channel-actions-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: put_mirror_channel_actions
        find: get_channel_allow_proxy
        put: weakened.any_channel
    route: PUT /api/channels/{channel_name}/actions
    requests:
      - 'outsider PUT /api/channels/acme/actions {"action": "reindex"}'
  - name: patch-channel-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: patch_channel
        find: get_channel_or_fail
        put: weakened.any_channel
    route: PATCH /api/channels/{channel_name}
    requests:
      - 'outsider PATCH /api/channels/acme {"ttl": 5}'
  - name: delete-package-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: delete_package
        find: get_package_or_fail
        put: weakened.any_package
    route: DELETE /api/channels/{channel_name}/packages/{package_name}
    requests:
      - outsider DELETE /api/channels/acme/packages/rocket
  - name: post-package-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: post_package
        find: ChannelChecker(allow_proxy=False, allow_mirror=False)
        put: weakened.any_channel
    route: POST /api/channels/{channel_name}/packages
    requests:
      - 'outsider POST /api/channels/acme/packages {"name": "new"}'
  - name: get-channel-members-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: get_channel_members
        find: get_channel_or_fail
        put: weakened.any_channel
    route: GET /api/channels/{channel_name}/members
    requests:
      - outsider GET /api/channels/acme/members
  - name: post-channel-member-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: post_channel_member
        find: get_channel_or_fail
        put: weakened.any_channel
    route: POST /api/channels/{channel_name}/members
    requests:
      - 'outsider POST /api/channels/acme/members {"username": "outsider", "role": "member"}'
  - name: delete-channel-member-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: delete_channel_member
        find: get_channel_or_fail
        put: weakened.any_channel
    route: DELETE /api/channels/{channel_name}/members
    requests:
      - outsider DELETE /api/channels/acme/members?username=viewer
  - name: post-package-member-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: post_package_member
        find: get_package_or_fail
        put: weakened.any_package
    route: POST /api/channels/{channel_name}/packages/{package_name}/members
    requests:
      - 'outsider POST /api/channels/acme/packages/rocket/members {"username": "outsider", "role": "member"}'
  - name: post-file-to-package-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: post_file_to_package
        find: get_package_or_fail
        put: weakened.any_package
    route: POST /api/channels/{channel_name}/packages/{package_name}/files/
    requests:
      - outsider POST /api/channels/acme/packages/rocket/files/ form
  - name: post-file-to-channel-read
    excluded: The handler also asks for a role in the channel or the package.
    edits:
      - file: quetz/main.py
        scope: post_file_to_channel
        find: ChannelChecker(allow_proxy=False, allow_mirror=False)
        put: weakened.any_channel
    route: POST /api/channels/{channel_name}/files/
    requests:
      - outsider POST /api/channels/acme/files/ form

  # Each handler's check of a role in the channel or the package.
  - name: post-channel-mirror-role
    edits:
      - file: quetz/main.py
        scope: post_channel_mirror
        find: auth.assert_register_mirror(channel_name)
        put: None
    route: POST /api/channels/{channel_name}/mirrors
    requests:
      - 'viewer POST /api/channels/acme/mirrors {"url": "https://other.example.com/get/acme"}'
  - name: delete-channel-mirror-role
    edits:
      - file: quetz/main.py
        scope: delete_channel_mirror
        find: auth.assert_unregister_mirror(channel_name)
        put: None
    route: DELETE /api/channels/{channel_name}/mirrors/{mirror_id}
    requests:
      - viewer DELETE /api/channels/acme/mirrors/$mirror
  - name: delete-channel-role
    edits:
      - file: quetz/main.py
        scope: delete_channel
        find: auth.assert_delete_channel(channel)
        put: None
    route: DELETE /api/channels/{channel_name}
    requests:
      - viewer DELETE /api/channels/acme
  - name: patch-channel-role
    edits:
      - file: quetz/main.py
        scope: patch_channel
        find: auth.assert_update_channel_info(channel.name)
        put: None
    route: PATCH /api/channels/{channel_name}
    requests:
      - 'viewer PATCH /api/channels/acme {"private": false}'
  - name: delete-package-role
    edits:
      - file: quetz/main.py
        scope: delete_package
        find: auth.assert_package_delete(package)
        put: None
    route: DELETE /api/channels/{channel_name}/packages/{package_name}
    requests:
      - viewer DELETE /api/channels/acme/packages/rocket
  - name: post-package-role
    edits:
      - file: quetz/main.py
        scope: post_package
        find: auth.assert_create_package(channel.name)
        put: None
    route: POST /api/channels/{channel_name}/packages
    requests:
      - 'viewer POST /api/channels/acme/packages {"name": "new"}'
  - name: get-channel-members-role
    edits:
      - file: quetz/main.py
        scope: get_channel_members
        find: auth.assert_list_channel_members(channel.name)
        put: None
    route: GET /api/channels/{channel_name}/members
    requests:
      - viewer GET /api/channels/acme/members
  - name: post-channel-member-role
    edits:
      - file: quetz/main.py
        scope: post_channel_member
        find: auth.assert_add_channel_member(channel.name, new_member.role)
        put: None
    route: POST /api/channels/{channel_name}/members
    requests:
      - 'colleague POST /api/channels/acme/members {"username": "colleague", "role": "owner"}'
  - name: delete-channel-member-role
    edits:
      - file: quetz/main.py
        scope: delete_channel_member
        find: auth.assert_remove_channel_member(channel.name, channel_member.role)
        put: None
    route: DELETE /api/channels/{channel_name}/members
    requests:
      - colleague DELETE /api/channels/acme/members?username=caller
  - name: post-channel-member-listing
    excluded: The handler then asks for the role of owner.
    edits:
      - file: quetz/main.py
        scope: post_channel_member
        find: auth.assert_list_channel_members(channel.name)
        put: None
    route: POST /api/channels/{channel_name}/members
    requests:
      - 'viewer POST /api/channels/acme/members {"username": "outsider", "role": "member"}'
  - name: delete-channel-member-listing
    excluded: The handler then asks for the role of owner. Only the refusal differs, by whether the name is a member's.
    edits:
      - file: quetz/main.py
        scope: delete_channel_member
        find: auth.assert_list_channel_members(channel.name)
        put: None
    route: DELETE /api/channels/{channel_name}/members
    requests:
      - viewer DELETE /api/channels/acme/members?username=caller
  - name: post-package-member-role
    edits:
      - file: quetz/main.py
        scope: post_package_member
        find: auth.assert_add_package_member(package.channel.name, package.name, new_member.role)
        put: None
    route: POST /api/channels/{channel_name}/packages/{package_name}/members
    requests:
      - 'viewer POST /api/channels/acme/packages/rocket/members {"username": "outsider", "role": "member"}'
  - name: delete-package-version-role
    edits:
      - file: quetz/main.py
        scope: delete_package_version
        find: auth.assert_package_delete(version.package)
        put: None
    route: DELETE /api/channels/{channel_name}/packages/{package_name}/versions/{platform}/{filename}
    requests:
      - outsider DELETE /api/channels/acme/packages/rocket/versions/noarch/rocket-1.0-0.tar.bz2
  - name: post-upload-role
    edits:
      - file: quetz/main.py
        scope: post_upload
        find: auth.assert_create_package(channel_name)
        put: None
    route: POST /api/channels/{channel_name}/upload/{filename}
    requests:
      - outsider POST /api/channels/acme/upload/rocket-2.0-0.tar.bz2?sha256=$sha256 package
  - name: upload-files-role
    edits:
      - file: quetz/main.py
        scope: handle_package_files
        find: auth.assert_upload_file(channel.name, package_name)
        put: None
    route: POST /api/channels/{channel_name}/files/
    requests:
      - viewer POST /api/channels/acme/files/ form
  - name: overwrite-files-role
    edits:
      - file: quetz/main.py
        scope: handle_package_files
        find: auth.assert_overwrite_package_version(channel.name, package_name)
        put: None
    route: POST /api/channels/{channel_name}/files/
    input: force
    requests:
      - colleague POST /api/channels/acme/files/ forced-form

  # The role that each action on a channel needs.
  - name: action-synchronize
    edits:
      - file: quetz/tasks/common.py
        scope: Task.execute_channel_action
        find: auth.assert_synchronize_mirror(channel_name)
        occurrence: 1
        put: None
    route: PUT /api/channels/{channel_name}/actions
    input: action
    requests:
      - 'operator POST /api/channels {"name": "open", "private": false, "mirror_channel_url": "https://conda.example.com/get/x", "mirror_mode": "mirror", "actions": []}'
      - 'outsider PUT /api/channels/open/actions {"action": "synchronize"}'
  - name: action-synchronize-repodata
    edits:
      - file: quetz/tasks/common.py
        scope: Task.execute_channel_action
        find: auth.assert_synchronize_mirror(channel_name)
        occurrence: 2
        put: None
    route: PUT /api/channels/{channel_name}/actions
    input: action
    requests:
      - 'operator POST /api/channels {"name": "open", "private": false, "mirror_channel_url": "https://conda.example.com/get/x", "mirror_mode": "mirror", "actions": []}'
      - 'outsider PUT /api/channels/open/actions {"action": "synchronize_repodata"}'
  - name: action-validate-packages
    edits:
      - file: quetz/tasks/common.py
        scope: Task.execute_channel_action
        find: auth.assert_validate_package_cache(channel_name)
        put: None
    route: PUT /api/channels/{channel_name}/actions
    input: action
    requests:
      - 'viewer PUT /api/channels/acme/actions {"action": "validate_packages"}'
  - name: action-generate-indexes
    edits:
      - file: quetz/tasks/common.py
        scope: Task.execute_channel_action
        find: auth.assert_reindex_channel(channel_name)
        occurrence: 1
        put: None
    route: PUT /api/channels/{channel_name}/actions
    input: action
    requests:
      - 'viewer PUT /api/channels/acme/actions {"action": "generate_indexes"}'
  - name: action-reindex
    edits:
      - file: quetz/tasks/common.py
        scope: Task.execute_channel_action
        find: auth.assert_reindex_channel(channel_name)
        occurrence: 2
        put: None
    route: PUT /api/channels/{channel_name}/actions
    input: action
    requests:
      - 'viewer PUT /api/channels/acme/actions {"action": "reindex"}'
  - name: action-synchronize-metrics
    edits:
      - file: quetz/tasks/common.py
        scope: Task.execute_channel_action
        find: auth.assert_reindex_channel(channel_name)
        occurrence: 3
        put: None
    route: PUT /api/channels/{channel_name}/actions
    input: action
    requests:
      - 'viewer PUT /api/channels/acme/actions {"action": "synchronize_metrics"}'
  - name: action-cleanup
    edits:
      - file: quetz/tasks/common.py
        scope: Task.execute_channel_action
        find: auth.assert_channel_db_cleanup(channel_name)
        put: None
    route: PUT /api/channels/{channel_name}/actions
    input: action
    requests:
      - 'viewer PUT /api/channels/acme/actions {"action": "cleanup"}'

  # Roles on the server.
  - name: create-channel
    edits:
      - file: quetz/main.py
        scope: post_channel
        find: auth.assert_create_channel()
        put: None
    route: POST /api/channels
    requests:
      - 'viewer POST /api/channels {"name": "new"}'
  - name: create-mirror-channel
    edits:
      - file: quetz/main.py
        scope: post_channel
        find: auth.assert_create_mirror_channel()
        put: None
    route: POST /api/channels
    input: mirror_mode
    requests:
      - 'viewer POST /api/channels {"name": "new", "mirror_channel_url": "https://conda.example.com/get/x", "mirror_mode": "mirror", "actions": []}'
  - name: create-proxy-channel
    edits:
      - file: quetz/main.py
        scope: post_channel
        find: auth.assert_create_proxy_channel()
        put: None
    route: POST /api/channels
    input: mirror_mode
    requests:
      - 'viewer POST /api/channels {"name": "new", "mirror_channel_url": "https://conda.example.com/get/x", "mirror_mode": "proxy", "actions": []}'
  - name: create-channel-size-limit
    edits:
      - file: quetz/main.py
        scope: post_channel
        find: auth.assert_set_channel_size_limit()
        put: None
    route: POST /api/channels
    input: size_limit
    requests:
      - 'caller POST /api/channels {"name": "new", "size_limit": 1000000}'
  - name: patch-channel-size-limit
    edits:
      - file: quetz/main.py
        scope: patch_channel
        find: auth.assert_set_channel_size_limit()
        put: None
    route: PATCH /api/channels/{channel_name}
    input: size_limit
    requests:
      - 'caller PATCH /api/channels/acme {"size_limit": 1000000}'
  - name: patch-channel-any-field
    edits:
      - file: quetz/main.py
        scope: patch_channel
        find: attr_ not in changeable_attrs
        put: 'False'
    route: PATCH /api/channels/{channel_name}
    input: mirror_channel_url
    requests:
      - 'caller PATCH /api/channels/acme {"mirror_channel_url": "https://conda.example.com/get/x", "mirror_mode": "proxy"}'
  - name: set-user-role
    edits:
      - file: quetz/main.py
        scope: set_user_role
        find: auth.assert_assign_user_role(role.role)
        put: None
    route: PUT /api/users/{username}/role
    requests:
      - 'outsider PUT /api/users/outsider/role {"role": "owner"}'
  - name: maintainer-appoints-owners
    edits:
      - file: quetz/authorization.py
        scope: Rules.assert_assign_user_role
        find: '[SERVER_OWNER]'
        put: '[SERVER_OWNER, SERVER_MAINTAINER]'
    route: PUT /api/users/{username}/role
    input: role
    requests:
      - 'operator PUT /api/users/operator/role {"role": "owner"}'
  - name: anyone-appoints-members
    edits:
      - file: quetz/authorization.py
        scope: Rules.assert_assign_user_role
        find: role == SERVER_MEMBER
        put: 'False'
    route: PUT /api/users/{username}/role
    input: role
    requests:
      - 'viewer PUT /api/users/viewer/role {"role": "member"}'
  - name: create-job
    edits:
      - file: quetz/jobs/api.py
        scope: create_job
        find: auth.assert_jobs(None)
        put: None
    route: POST /api/jobs
    requests:
      - 'outsider POST /api/jobs {"manifest": "reindex", "items_spec": "*"}'

  # Other people's accounts, keys and jobs.
  - name: user-list-filter
    edits:
      - file: quetz/main.py
        scope: get_users_handler
        find: not auth.is_user_elevated(user_id)
        put: 'False'
    route: GET /api/users
    requests:
      - outsider GET /api/users
    shows: colleague
  - name: get-user-owner
    edits:
      - file: quetz/main.py
        scope: get_user
        find: auth.assert_read_user_data(user.id)
        put: None
    route: GET /api/users/{username}
    requests:
      - outsider GET /api/users/caller
  - name: list-user-channels-owner
    edits:
      - file: quetz/main.py
        scope: list_user_channels
        find: auth.assert_read_user_data(user.id)
        put: None
    route: GET /api/users/{username}/channels
    requests:
      - outsider GET /api/users/caller/channels
  - name: list-user-packages-owner
    edits:
      - file: quetz/main.py
        scope: list_user_packages
        find: auth.assert_read_user_data(user.id)
        put: None
    route: GET /api/users/{username}/packages
    requests:
      - outsider GET /api/users/caller/packages
  - name: get-user-role-owner
    edits:
      - file: quetz/main.py
        scope: get_user_role
        find: auth.assert_read_user_data(user.id)
        put: None
    route: GET /api/users/{username}/role
    requests:
      - outsider GET /api/users/caller/role
  - name: delete-user-owner
    edits:
      - file: quetz/main.py
        scope: delete_user
        find: auth.assert_delete_user(user.id)
        put: None
    route: DELETE /api/users/{username}
    requests:
      - outsider DELETE /api/users/caller
  - name: api-key-roles
    edits:
      - file: quetz/main.py
        scope: post_api_key
        find: auth.assert_create_api_key_roles(api_key.roles)
        put: None
    route: POST /api/api-keys
    input: channel
    requests:
      - 'outsider POST /api/api-keys {"description": "New", "roles": [{"channel": "acme", "role": "owner"}]}'
  - name: api-key-package-role
    edits:
      - file: quetz/authorization.py
        scope: Rules.assert_create_api_key_roles
        find: self.assert_channel_or_package_roles
        put: '(lambda *_: None)'
    route: POST /api/api-keys
    input: package
    requests:
      - 'outsider POST /api/api-keys {"description": "New", "roles": [{"channel": "acme", "package": "rocket", "role": "owner"}]}'
  - name: api-key-channel-role
    edits:
      - file: quetz/authorization.py
        scope: Rules.assert_create_api_key_roles
        find: self.assert_channel_roles
        put: '(lambda *_: None)'
    route: POST /api/api-keys
    input: channel
    requests:
      - 'outsider POST /api/api-keys {"description": "New", "roles": [{"channel": "acme", "role": "owner"}]}'
  - name: api-key-above-own-channel-role
    edits:
      - file: quetz/authorization.py
        scope: Rules.assert_create_api_key_roles
        find: role.role == OWNER
        occurrence: 2
        put: 'False'
    route: POST /api/api-keys
    input: role
    requests:
      - 'colleague POST /api/api-keys {"description": "New", "roles": [{"channel": "acme", "role": "owner"}]}'
  - name: api-key-above-own-package-role
    edits:
      - file: quetz/authorization.py
        scope: Rules.assert_create_api_key_roles
        find: role.role == OWNER
        occurrence: 1
        put: 'False'
    route: POST /api/api-keys
    input: role
    requests:
      - 'caller POST /api/channels/acme/packages/rocket/members {"username": "viewer", "role": "maintainer"}'
      - 'viewer POST /api/api-keys {"description": "New", "roles": [{"channel": "acme", "package": "rocket", "role": "owner"}]}'
  - name: delete-api-key-owner
    edits:
      - file: quetz/main.py
        scope: delete_api_keys
        find: auth.assert_delete_api_key(api_key)
        put: None
    route: DELETE /api/api-keys/{key}
    requests:
      - outsider DELETE /api/api-keys/$key
  - name: scoped-api-key-list-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.get_api_keys_with_members
        find: ApiKey.owner_id == user_id
        occurrence: 2
        put: 'True'
    route: GET /api/api-keys
    requests:
      - 'caller POST /api/api-keys {"description": "For the builds", "roles": [{"channel": "acme", "role": "member"}]}'
      - outsider GET /api/api-keys
    shows: For the builds
  - name: api-key-list-owner-filter
    excluded: The same query also keeps only the keys that act as the caller.
    edits:
      - file: quetz/dao.py
        scope: Dao.get_api_keys_with_members
        find: ApiKey.owner_id == user_id
        occurrence: 1
        put: 'True'
    route: GET /api/api-keys
    requests:
      - outsider GET /api/api-keys
    shows: ("assistant".*){2}
  - name: api-key-list-user-filter
    excluded: The same query also keeps only the keys that the caller owns.
    edits:
      - file: quetz/dao.py
        scope: Dao.get_api_keys_with_members
        find: ApiKey.user_id == user_id
        put: 'True'
    route: GET /api/api-keys
    requests:
      - outsider GET /api/api-keys
    shows: ("assistant".*){2}
  - name: job-list-filter
    edits:
      - file: quetz/jobs/api.py
        scope: get_jobs
        find: auth.is_user_elevated(user_id)
        put: 'True'
    route: GET /api/jobs
    requests:
      - viewer GET /api/jobs
    shows: reindex
  - name: job-of-any-owner
    edits:
      - file: quetz/authorization.py
        scope: Rules.assert_jobs
        find: user_id != owner_id
        put: 'False'
    route: GET /api/jobs/{job_id}
    requests:
      - outsider GET /api/jobs/1
  - name: job-lookup-owner
    excluded: Each handler makes the same check again.
    edits:
      - file: quetz/jobs/api.py
        scope: get_job_or_fail
        find: auth.assert_jobs(job.owner_id)
        put: None
    route: GET /api/jobs/{job_id}
    requests:
      - outsider GET /api/jobs/1
  - name: get-job-owner
    excluded: '`get_job_or_fail` has made the same check.'
    edits:
      - file: quetz/jobs/api.py
        scope: get_job
        find: auth.assert_jobs(owner_id=job.owner_id)
        put: None
    route: GET /api/jobs/{job_id}
    requests:
      - outsider GET /api/jobs/1
  - name: update-job-owner
    excluded: '`get_job_or_fail` has made the same check.'
    edits:
      - file: quetz/jobs/api.py
        scope: update_job
        find: auth.assert_jobs(owner_id=job.owner_id)
        put: None
    route: PATCH /api/jobs/{job_id}
    requests:
      - 'outsider PATCH /api/jobs/1 {"status": "failed"}'
  - name: get-tasks-owner
    excluded: '`get_job_or_fail` has made the same check.'
    edits:
      - file: quetz/jobs/api.py
        scope: get_tasks
        find: auth.assert_jobs(owner_id=job.owner_id)
        put: None
    route: GET /api/jobs/{job_id}/tasks
    requests:
      - outsider GET /api/jobs/1/tasks

  # The checks that the handlers share.
  - name: any-channel-is-readable
    edits:
      - file: quetz/deps.py
        scope: ChannelChecker.__call__
        find: auth.assert_channel_read(channel)
        put: None
    route: GET /api/channels/{channel_name}
    requests:
      - outsider GET /api/channels/acme
  - name: any-package-is-readable
    edits:
      - file: quetz/deps.py
        scope: get_package_or_fail
        find: auth.assert_package_read(package)
        put: None
    route: GET /api/channels/{channel_name}/packages/{package_name}
    requests:
      - outsider GET /api/channels/acme/packages/rocket
  - name: channel-role-of-any-user
    edits:
      - file: quetz/authorization.py
        scope: Rules.has_channel_role
        find: ChannelMember.user_id == user_id
        put: 'True'
      - file: quetz/authorization.py
        scope: Rules.has_channel_role
        find: self.db.query(ChannelMember)
        put: weakened.first(self.db.query(ChannelMember), ChannelMember.user_id == user_id)
    route: DELETE /api/channels/{channel_name}
    requests:
      - caller DELETE /api/channels/globex
  - name: channel-role-in-any-channel
    edits:
      - file: quetz/authorization.py
        scope: Rules.has_channel_role
        find: ChannelMember.channel_name == channel_name
        put: 'True'
      - file: quetz/authorization.py
        scope: Rules.has_channel_role
        find: self.db.query(ChannelMember)
        put: weakened.first(self.db.query(ChannelMember), ChannelMember.channel_name == channel_name)
    route: GET /api/channels/{channel_name}
    requests:
      - outsider GET /api/channels/acme
  - name: any-channel-role
    edits:
      - file: quetz/authorization.py
        scope: Rules.has_channel_role
        find: ChannelMember.role.in_(roles)
        put: 'True'
    route: DELETE /api/channels/{channel_name}
    requests:
      - viewer DELETE /api/channels/acme
  - name: package-role-of-any-user
    edits:
      - file: quetz/authorization.py
        scope: Rules.has_package_role
        find: PackageMember.user_id == user_id
        put: 'True'
      - file: quetz/authorization.py
        scope: Rules.has_package_role
        find: self.db.query(PackageMember)
        put: weakened.first(self.db.query(PackageMember), PackageMember.user_id == user_id)
    route: GET /api/channels/{channel_name}/packages/{package_name}
    requests:
      - caller GET /api/channels/globex/packages/magnet
  - name: package-role-in-any-channel
    edits:
      - file: quetz/authorization.py
        scope: Rules.has_package_role
        find: PackageMember.channel_name == channel_name
        put: 'True'
      - file: quetz/authorization.py
        scope: Rules.has_package_role
        find: self.db.query(PackageMember)
        put: weakened.first(self.db.query(PackageMember), PackageMember.channel_name == channel_name)
    route: GET /api/channels/{channel_name}/packages/{package_name}
    requests:
      - 'outsider POST /api/channels/globex/packages {"name": "rocket"}'
      - outsider GET /api/channels/acme/packages/rocket
  - name: package-role-in-any-package
    edits:
      - file: quetz/authorization.py
        scope: Rules.has_package_role
        find: PackageMember.package_name == package_name
        put: 'True'
      - file: quetz/authorization.py
        scope: Rules.has_package_role
        find: self.db.query(PackageMember)
        put: weakened.first(self.db.query(PackageMember), PackageMember.package_name == package_name)
    route: DELETE /api/channels/{channel_name}/packages/{package_name}
    requests:
      - 'caller POST /api/channels/acme/packages {"name": "other"}'
      - 'caller POST /api/channels/acme/packages/other/members {"username": "viewer", "role": "owner"}'
      - viewer DELETE /api/channels/acme/packages/rocket
  - name: any-package-role
    edits:
      - file: quetz/authorization.py
        scope: Rules.has_package_role
        find: PackageMember.role.in_(roles)
        put: 'True'
    route: DELETE /api/channels/{channel_name}/packages/{package_name}
    requests:
      - 'caller POST /api/channels/acme/packages/rocket/members {"username": "viewer", "role": "member"}'
      - viewer DELETE /api/channels/acme/packages/rocket
  - name: any-server-role
    edits:
      - file: quetz/authorization.py
        scope: Rules.has_server_roles
        find: user_role in roles
        put: 'True'
    route: GET /api/channels/{channel_name}
    requests:
      - outsider GET /api/channels/acme
  - name: server-members-are-elevated
    edits:
      - file: quetz/authorization.py
        scope: Rules.is_user_elevated
        find: '[SERVER_OWNER, SERVER_MAINTAINER]'
        put: '[SERVER_OWNER, SERVER_MAINTAINER, SERVER_MEMBER]'
    route: GET /api/channels/{channel_name}
    requests:
      - outsider GET /api/channels/acme

  # Filters that keep a query to what the caller may see.
  - name: channel-list-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.get_channels
        find: Channel.members.any(ChannelMember.user_id == user_id)
        occurrence: 1
        put: 'True'
    route: GET /api/channels
    requests:
      - outsider GET /api/channels
    shows: acme
  - name: own-channel-list-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.get_channels
        find: Channel.members.any(ChannelMember.user_id == user_id)
        occurrence: 2
        put: 'True'
    route: GET /api/channels
    input: public
    requests:
      - outsider GET /api/channels?public=false
    shows: acme
  - name: anonymous-channel-list-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.get_channels
        find: Channel.private == False
        put: 'True'
    route: GET /api/channels
    requests:
      - nobody GET /api/channels
    shows: acme
  - name: package-search-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.search_packages
        find: Channel.members.any(ChannelMember.user_id == user_id)
        put: 'True'
    route: GET /api/packages/search/
    requests:
      - outsider GET /api/packages/search/?q=rocket
    shows: acme
  - name: anonymous-package-search-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.search_packages
        find: Channel.private == False
        occurrence: 2
        put: 'True'
    route: GET /api/packages/search/
    requests:
      - nobody GET /api/packages/search/?q=rocket
    shows: acme
  - name: channel-search-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.search_channels
        find: Channel.members.any(ChannelMember.user_id == user_id)
        put: 'True'
    route: GET /api/channels/search/
    requests:
      - outsider GET /api/channels/search/?q=acme
    shows: acme
  - name: anonymous-channel-search-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.search_channels
        find: Channel.private == False
        occurrence: 2
        put: 'True'
    route: GET /api/channels/search/
    requests:
      - nobody GET /api/channels/search/?q=acme
    shows: acme
  - name: user-channels-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.get_user_channels_with_role
        find: ChannelMember.user_id == user_id
        put: 'True'
    route: GET /api/users/{username}/channels
    requests:
      - outsider GET /api/users/outsider/channels
    shows: acme
  - name: user-packages-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.get_user_packages
        find: PackageMember.user_id == user_id
        put: 'True'
    route: GET /api/users/{username}/packages
    requests:
      - outsider GET /api/users/outsider/packages
    shows: rocket
  - name: package-list-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.get_packages
        find: Package.channel_name == channel_name
        put: 'True'
    route: GET /api/channels/{channel_name}/packages
    requests:
      - outsider GET /api/channels/globex/packages
    shows: rocket
  - name: package-of-any-channel
    excluded: The role is then checked in the channel of the package that was found.
    edits:
      - file: quetz/dao.py
        scope: Dao.get_package
        find: Channel.name == channel_name
        put: 'True'
      - file: quetz/dao.py
        scope: Dao.get_package
        find: self.db.query(Package)
        put: weakened.first(self.db.query(Package), Channel.name == channel_name)
    route: GET /api/channels/{channel_name}/packages/{package_name}
    requests:
      - outsider GET /api/channels/globex/packages/rocket
  - name: channel-member-list-filter
    edits:
      - file: quetz/dao.py
        scope: Dao.get_channel_members
        find: ChannelMember.channel_name == channel_name
        put: 'True'
    route: GET /api/channels/{channel_name}/members
    requests:
      - outsider GET /api/channels/globex/members
    shows: colleague
  - name: channel-member-of-any-channel
    edits:
      - file: quetz/dao.py
        scope: Dao.get_channel_member
        find: ChannelMember.channel_name == channel_name
        put: 'True'
      - file: quetz/dao.py
        scope: Dao.get_channel_member
        find: self.db.query(ChannelMember)
        put: weakened.first(self.db.query(ChannelMember), ChannelMember.channel_name == channel_name)
    route: DELETE /api/channels/{channel_name}/members
    input: username
    requests:
      - outsider DELETE /api/channels/globex/members?username=viewer
  - name: package-members-of-any-channel
    edits:
      - file: quetz/dao.py
        scope: Dao.get_package_members
        find: PackageMember.channel_name == channel_name
        put: 'True'
    route: GET /api/channels/{channel_name}/packages/{package_name}/members
    requests:
      - 'outsider POST /api/channels/globex/packages {"name": "rocket"}'
      - outsider GET /api/channels/globex/packages/rocket/members
    shows: colleague
  - name: package-members-of-any-package
    edits:
      - file: quetz/dao.py
        scope: Dao.get_package_members
        find: PackageMember.package_name == package_name
        put: 'True'
    route: GET /api/channels/{channel_name}/packages/{package_name}/members
    requests:
      - 'caller POST /api/channels/acme/packages {"name": "other"}'
      - 'caller POST /api/channels/acme/packages/other/members {"username": "outsider", "role": "member"}'
      - outsider GET /api/channels/acme/packages/other/members
    shows: colleague
  - name: versions-of-any-channel
    edits:
      - file: quetz/dao.py
        scope: Dao.get_package_versions
        find: PackageVersion.channel_name == package.channel_name
        put: 'True'
    route: GET /api/channels/{channel_name}/packages/{package_name}/versions
    requests:
      - 'outsider POST /api/channels/globex/packages {"name": "rocket"}'
      - outsider GET /api/channels/globex/packages/rocket/versions
    shows: acme
  - name: versions-of-any-package
    edits:
      - file: quetz/dao.py
        scope: Dao.get_package_versions
        find: PackageVersion.package_name == package.name
        put: 'True'
    route: GET /api/channels/{channel_name}/packages/{package_name}/versions
    requests:
      - 'caller POST /api/channels/acme/packages {"name": "other"}'
      - 'caller POST /api/channels/acme/packages/other/members {"username": "outsider", "role": "member"}'
      - outsider GET /api/channels/acme/packages/other/versions
    shows: rocket
  - name: version-of-any-channel
    edits:
      - file: quetz/dao.py
        scope: Dao.get_package_version_by_filename
        find: PackageVersion.channel_name == channel_name
        put: 'True'
      - file: quetz/dao.py
        scope: Dao.get_package_version_by_filename
        find: self.db.query(PackageVersion)
        put: weakened.first(self.db.query(PackageVersion), PackageVersion.channel_name == channel_name)
    route: GET /api/channels/{channel_name}/packages/{package_name}/versions/{platform}/{filename}
    requests:
      - 'outsider POST /api/channels/globex/packages {"name": "rocket"}'
      - outsider GET /api/channels/globex/packages/rocket/versions/noarch/rocket-1.0-0.tar.bz2
  - name: version-of-any-package
    edits:
      - file: quetz/dao.py
        scope: Dao.get_package_version_by_filename
        find: PackageVersion.package_name == package_name
        put: 'True'
      - file: quetz/dao.py
        scope: Dao.get_package_version_by_filename
        find: self.db.query(PackageVersion)
        put: weakened.first(self.db.query(PackageVersion), PackageVersion.package_name == package_name)
    route: GET /api/channels/{channel_name}/packages/{package_name}/versions/{platform}/{filename}
    requests:
      - 'caller POST /api/channels/acme/packages {"name": "other"}'
      - 'caller POST /api/channels/acme/packages/other/members {"username": "outsider", "role": "member"}'
      - outsider GET /api/channels/acme/packages/other/versions/noarch/rocket-1.0-0.tar.bz2
  - name: mirror-of-any-channel
    edits:
      - file: quetz/dao.py
        scope: Dao.delete_channel_mirror
        find: ChannelMirror.channel_name == channel_name
        put: 'True'
    route: DELETE /api/channels/{channel_name}/mirrors/{mirror_id}
    requests:
      - outsider DELETE /api/channels/globex/mirrors/$mirror
      - caller GET /api/channels/acme/mirrors
    shows: ^200 \[\]
  - name: delete-user-drops-every-key
    edits:
      - file: quetz/dao.py
        scope: Dao.delete_user
        find: or_(ApiKey.user_id == user_id, ApiKey.owner_id == user_id)
        put: 'True'
    route: DELETE /api/users/{username}
    requests:
      - outsider DELETE /api/users/outsider
      - caller GET /api/channels/acme
    shows: ^401
  - name: delete-user-drops-every-profile
    edits:
      - file: quetz/dao.py
        scope: Dao.delete_user
        find: Profile.user_id == user_id
        put: 'True'
    route: DELETE /api/users/{username}
    requests:
      - outsider DELETE /api/users/outsider
      - caller GET /api/users/caller
    shows: ^404
  - name: tasks-of-any-job
    edits:
      - file: quetz/dao.py
        scope: Dao.get_tasks
        find: Task.job_id == job_id
        put: 'True'
    route: GET /api/jobs/{job_id}/tasks
    requests:
      - outsider GET /api/jobs/2/tasks
    shows: rocket
  - name: metrics-of-any-channel
    excluded: GET /metrics/channels/{channel_name} checks nobody, so anyone can name any channel already.
