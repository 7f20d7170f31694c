# Every authorization check in product_api/access.py and product_api/routes/. Signing in (passwords, sessions and the
# cross-site check) is authentication, and is not listed.
#
# The caller owns acme, where the colleague is a member and the viewer a viewer. The outsider owns globex.

app: product_api.main:app

setup:
  - 'caller POST /v1/orgs/acme/issues {"title": "Import skips a column"}'
  - 'caller POST /v1/orgs/acme/issues/2/comments {"body": "The second column."}'
  - 'caller POST /v1/orgs/acme/messages {"to": ["someone@example.com"], "subject": "Launch date", "body": "May"}'
  - 'caller PUT /v1/orgs/acme/destinations/spare {"kind": "deploy", "url": "https://deploy.example.com", "touches": ["staging"], "account": "acme", "secret": "spare-key"}'

mutants:
  # Each handler's check of membership. Someone who is not a member gets in, and members keep to their roles.
  - name: list-issues-membership
    edits:
      - file: product_api/routes/issues.py
        scope: list_issues
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/issues
    requests:
      - outsider GET /v1/orgs/acme/issues
  - name: search-issues-membership
    edits:
      - file: product_api/routes/issues.py
        scope: search_issues
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: POST /v1/orgs/{org}/search
    requests:
      - 'outsider POST /v1/orgs/acme/search {"query": "export"}'
  - name: create-issue-membership
    edits:
      - file: product_api/routes/issues.py
        scope: create_issue
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: POST /v1/orgs/{org}/issues
    requests:
      - 'outsider POST /v1/orgs/acme/issues {"title": "New"}'
  - name: get-issue-membership
    edits:
      - file: product_api/routes/issues.py
        scope: get_issue
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/issues/{number}
    requests:
      - outsider GET /v1/orgs/acme/issues/1
  - name: update-issue-membership
    edits:
      - file: product_api/routes/issues.py
        scope: update_issue
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: PATCH /v1/orgs/{org}/issues/{number}
    requests:
      - 'outsider PATCH /v1/orgs/acme/issues/1 {"title": "Changed"}'
  - name: delete-issue-membership
    edits:
      - file: product_api/routes/issues.py
        scope: delete_issue
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: DELETE /v1/orgs/{org}/issues/{number}
    requests:
      - outsider DELETE /v1/orgs/acme/issues/1
  - name: list-comments-membership
    edits:
      - file: product_api/routes/comments.py
        scope: list_comments
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/issues/{number}/comments
    requests:
      - outsider GET /v1/orgs/acme/issues/1/comments
  - name: add-comment-membership
    edits:
      - file: product_api/routes/comments.py
        scope: add_comment
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: POST /v1/orgs/{org}/issues/{number}/comments
    requests:
      - 'outsider POST /v1/orgs/acme/issues/1/comments {"body": "New"}'
  - name: delete-comment-membership
    edits:
      - file: product_api/routes/comments.py
        scope: delete_comment
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: DELETE /v1/orgs/{org}/issues/{number}/comments/{comment_id}
    requests:
      - caller DELETE /v1/orgs/acme/members/member@example.com
      - colleague DELETE /v1/orgs/acme/issues/1/comments/1
  - name: get-organization-membership
    edits:
      - file: product_api/routes/organizations.py
        scope: get_organization
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}
    requests:
      - outsider GET /v1/orgs/acme
  - name: delete-organization-membership
    edits:
      - file: product_api/routes/organizations.py
        scope: delete_organization
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: DELETE /v1/orgs/{org}
    requests:
      - outsider DELETE /v1/orgs/acme
  - name: export-issues-membership
    edits:
      - file: product_api/routes/organizations.py
        scope: export_issues
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/export
    requests:
      - outsider GET /v1/orgs/acme/export
  - name: list-members-membership
    edits:
      - file: product_api/routes/organizations.py
        scope: list_members
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/members
    requests:
      - outsider GET /v1/orgs/acme/members
  - name: set-member-membership
    edits:
      - file: product_api/routes/organizations.py
        scope: set_member
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: PUT /v1/orgs/{org}/members/{email}
    requests:
      - 'outsider PUT /v1/orgs/acme/members/viewer@example.com {"role": "member"}'
  - name: remove-member-membership
    edits:
      - file: product_api/routes/organizations.py
        scope: remove_member
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: DELETE /v1/orgs/{org}/members/{email}
    requests:
      - outsider DELETE /v1/orgs/acme/members/viewer@example.com
  - name: list-attachments-membership
    edits:
      - file: product_api/routes/attachments.py
        scope: list_attachments
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/attachments
    requests:
      - outsider GET /v1/orgs/acme/attachments
  - name: upload-attachment-membership
    edits:
      - file: product_api/routes/attachments.py
        scope: upload_attachment
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: POST /v1/orgs/{org}/attachments
    requests:
      - 'outsider POST /v1/orgs/acme/attachments {"name": "new.txt", "content": "New"}'
  - name: download-attachment-membership
    edits:
      - file: product_api/routes/attachments.py
        scope: download_attachment
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/attachments/{name}
    requests:
      - outsider GET /v1/orgs/acme/attachments/notes.txt
  - name: list-versions-membership
    edits:
      - file: product_api/routes/attachments.py
        scope: list_versions
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/attachments/{name}/versions
    requests:
      - outsider GET /v1/orgs/acme/attachments/notes.txt/versions
  - name: list-groups-membership
    edits:
      - file: product_api/routes/groups.py
        scope: list_groups
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/groups
    requests:
      - outsider GET /v1/orgs/acme/groups
  - name: get-group-membership
    edits:
      - file: product_api/routes/groups.py
        scope: get_group
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/groups/{name}
    requests:
      - outsider GET /v1/orgs/acme/groups/team
  - name: set-group-membership
    edits:
      - file: product_api/routes/groups.py
        scope: set_group
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: PUT /v1/orgs/{org}/groups/{name}
    requests:
      - 'outsider PUT /v1/orgs/acme/groups/team {"people": ["someone@example.com"]}'
  - name: delete-group-membership
    edits:
      - file: product_api/routes/groups.py
        scope: delete_group
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: DELETE /v1/orgs/{org}/groups/{name}
    requests:
      - outsider DELETE /v1/orgs/acme/groups/team
  - name: list-messages-membership
    edits:
      - file: product_api/routes/messages.py
        scope: list_messages
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: GET /v1/orgs/{org}/messages
    requests:
      - outsider GET /v1/orgs/acme/messages
  - name: preview-message-membership
    edits:
      - file: product_api/routes/messages.py
        scope: preview_message
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: POST /v1/orgs/{org}/messages/preview
    requests:
      - 'outsider POST /v1/orgs/acme/messages/preview {"to": ["someone@example.com"], "subject": "Launch date", "body": "May"}'
  - name: send-message-membership
    excluded: Before it sends, the broker reads the organization's messages as the caller, and that handler refuses.
    edits:
      - file: product_api/routes/messages.py
        scope: send_message
        find: caller.reading
        put: weakened.no_membership(caller).reading
    route: POST /v1/orgs/{org}/messages
    requests:
      - 'outsider POST /v1/orgs/acme/messages {"to": ["someone@example.com"], "subject": "Launch date", "body": "June"}'
  - name: list-destinations-membership
    edits:
      - file: product_api/routes/destinations.py
        scope: list_destinations
        find: AsMember
        put: weakened.effects("member", membership=False)
    route: GET /v1/orgs/{org}/destinations
    requests:
      - caller DELETE /v1/orgs/acme/members/member@example.com
      - colleague GET /v1/orgs/acme/destinations
    shows: hosting
  - name: put-destination-membership
    edits:
      - file: product_api/routes/destinations.py
        scope: put_destination
        find: caller.writing
        put: weakened.no_membership(caller).writing
    route: PUT /v1/orgs/{org}/destinations/{name}
    requests:
      - 'outsider PUT /v1/orgs/acme/destinations/backup {"kind": "deploy", "url": "https://deploy.example.com", "touches": ["staging"], "account": "acme", "secret": "deploy-key-4711"}'
  - name: delete-destination-membership
    edits:
      - file: product_api/routes/destinations.py
        scope: delete_destination
        find: AsOwner
        put: weakened.effects("owner", membership=False)
    route: DELETE /v1/orgs/{org}/destinations/{name}
    requests:
      - outsider DELETE /v1/orgs/acme/destinations/spare
  - name: get-secret-membership
    edits:
      - file: product_api/routes/destinations.py
        scope: get_secret
        find: AsMember
        put: weakened.effects("member", membership=False)
    route: GET /v1/orgs/{org}/secrets/{name}
    requests:
      - outsider GET /v1/orgs/acme/secrets/guest-wifi
  - name: reveal-secret-membership
    edits:
      - file: product_api/routes/destinations.py
        scope: reveal_secret
        find: AsMember
        put: weakened.effects("member", membership=False)
    route: POST /v1/orgs/{org}/secrets/{name}/reveal
    requests:
      - outsider POST /v1/orgs/acme/secrets/guest-wifi/reveal
  - name: preview-push-membership
    edits:
      - file: product_api/routes/shipping.py
        scope: preview_push
        find: AsMember
        put: weakened.effects("member", membership=False)
    route: POST /v1/orgs/{org}/pushes/preview
    requests:
      - caller DELETE /v1/orgs/acme/members/member@example.com
      - 'colleague POST /v1/orgs/acme/pushes/preview {"destination": "code", "branch": "fix/export", "commit": "$commit", "bundle": "$bundle"}'
  - name: push-branch-membership
    excluded: Before it acts, the broker reads the route in the rule's `check` as the caller, and that handler refuses.
    edits:
      - file: product_api/routes/shipping.py
        scope: push_branch
        find: AsMember
        put: weakened.effects("member", membership=False)
    route: POST /v1/orgs/{org}/pushes
    requests:
      - caller DELETE /v1/orgs/acme/members/member@example.com
      - 'colleague POST /v1/orgs/acme/pushes {"destination": "code", "branch": "fix/export", "commit": "$commit", "bundle": "$bundle"}'
  - name: preview-release-membership
    edits:
      - file: product_api/routes/shipping.py
        scope: preview_release
        find: AsMember
        put: weakened.effects("member", membership=False)
    route: POST /v1/orgs/{org}/releases/preview
    requests:
      - caller DELETE /v1/orgs/acme/members/member@example.com
      - 'colleague POST /v1/orgs/acme/releases/preview {"destination": "index", "filename": "acme_export-1.0-py3-none-any.whl", "artifact": "$artifact"}'
  - name: publish-release-membership
    excluded: Before it acts, the broker reads the route in the rule's `check` as the caller, and that handler refuses.
    edits:
      - file: product_api/routes/shipping.py
        scope: publish_release
        find: AsMember
        put: weakened.effects("member", membership=False)
    route: POST /v1/orgs/{org}/releases
    requests:
      - caller DELETE /v1/orgs/acme/members/member@example.com
      - 'colleague POST /v1/orgs/acme/releases {"destination": "index", "filename": "acme_export-1.0-py3-none-any.whl", "artifact": "$artifact"}'
  - name: preview-deployment-membership
    edits:
      - file: product_api/routes/shipping.py
        scope: preview_deployment
        find: AsMember
        put: weakened.effects("member", membership=False)
    route: POST /v1/orgs/{org}/deployments/preview
    requests:
      - caller DELETE /v1/orgs/acme/members/member@example.com
      - 'colleague POST /v1/orgs/acme/deployments/preview {"destination": "hosting", "environment": "staging", "artifact": "$artifact"}'
  - name: deploy-release-membership
    excluded: Before it acts, the broker reads the route in the rule's `check` as the caller, and that handler refuses.
    edits:
      - file: product_api/routes/shipping.py
        scope: deploy_release
        find: AsMember
        put: weakened.effects("member", membership=False)
    route: POST /v1/orgs/{org}/deployments
    requests:
      - caller DELETE /v1/orgs/acme/members/member@example.com
      - 'colleague POST /v1/orgs/acme/deployments {"destination": "hosting", "environment": "staging", "artifact": "$artifact"}'

  # Each handler's check of the role, lowered by one rank.
  - name: create-issue-role
    edits:
      - file: product_api/routes/issues.py
        scope: create_issue
        find: caller.writing(org)
        put: caller.writing(org, "viewer")
    route: POST /v1/orgs/{org}/issues
    requests:
      - 'viewer POST /v1/orgs/acme/issues {"title": "New"}'
  - name: update-issue-role
    edits:
      - file: product_api/routes/issues.py
        scope: update_issue
        find: caller.writing(org)
        put: caller.writing(org, "viewer")
    route: PATCH /v1/orgs/{org}/issues/{number}
    requests:
      - 'viewer PATCH /v1/orgs/acme/issues/1 {"title": "Changed"}'
  - name: delete-issue-role
    edits:
      - file: product_api/routes/issues.py
        scope: delete_issue
        find: caller.writing(org)
        put: caller.writing(org, "viewer")
    route: DELETE /v1/orgs/{org}/issues/{number}
    requests:
      - viewer DELETE /v1/orgs/acme/issues/1
  - name: add-comment-role
    edits:
      - file: product_api/routes/comments.py
        scope: add_comment
        find: caller.writing(org)
        put: caller.writing(org, "viewer")
    route: POST /v1/orgs/{org}/issues/{number}/comments
    requests:
      - 'viewer POST /v1/orgs/acme/issues/1/comments {"body": "New"}'
  - name: delete-comment-role
    edits:
      - file: product_api/routes/comments.py
        scope: delete_comment
        find: caller.writing(org)
        put: caller.writing(org, "viewer")
    route: DELETE /v1/orgs/{org}/issues/{number}/comments/{comment_id}
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "viewer"}'
      - colleague DELETE /v1/orgs/acme/issues/1/comments/1
  - name: delete-organization-role
    edits:
      - file: product_api/routes/organizations.py
        scope: delete_organization
        find: caller.writing(org, "owner")
        put: caller.writing(org, "member")
    route: DELETE /v1/orgs/{org}
    requests:
      - colleague DELETE /v1/orgs/acme
  - name: export-issues-role
    edits:
      - file: product_api/routes/organizations.py
        scope: export_issues
        find: caller.reading(org, "owner")
        put: caller.reading(org, "member")
    route: GET /v1/orgs/{org}/export
    requests:
      - colleague GET /v1/orgs/acme/export
  - name: set-member-role
    edits:
      - file: product_api/routes/organizations.py
        scope: set_member
        find: caller.writing(org, "owner")
        put: caller.writing(org, "member")
    route: PUT /v1/orgs/{org}/members/{email}
    requests:
      - 'colleague PUT /v1/orgs/acme/members/viewer@example.com {"role": "member"}'
  - name: remove-member-role
    edits:
      - file: product_api/routes/organizations.py
        scope: remove_member
        find: caller.writing(org, "owner")
        put: caller.writing(org, "member")
    route: DELETE /v1/orgs/{org}/members/{email}
    requests:
      - colleague DELETE /v1/orgs/acme/members/viewer@example.com
  - name: upload-attachment-role
    edits:
      - file: product_api/routes/attachments.py
        scope: upload_attachment
        find: caller.writing(org)
        put: caller.writing(org, "viewer")
    route: POST /v1/orgs/{org}/attachments
    requests:
      - 'viewer POST /v1/orgs/acme/attachments {"name": "new.txt", "content": "New"}'
  - name: set-group-role
    edits:
      - file: product_api/routes/groups.py
        scope: set_group
        find: caller.writing(org)
        put: caller.writing(org, "viewer")
    route: PUT /v1/orgs/{org}/groups/{name}
    requests:
      - 'viewer PUT /v1/orgs/acme/groups/team {"people": ["someone@example.com"]}'
  - name: delete-group-role
    edits:
      - file: product_api/routes/groups.py
        scope: delete_group
        find: caller.writing(org)
        put: caller.writing(org, "viewer")
    route: DELETE /v1/orgs/{org}/groups/{name}
    requests:
      - viewer DELETE /v1/orgs/acme/groups/team
  - name: preview-message-role
    edits:
      - file: product_api/routes/messages.py
        scope: preview_message
        find: caller.reading(org, "member")
        put: caller.reading(org, "viewer")
    route: POST /v1/orgs/{org}/messages/preview
    requests:
      - 'viewer POST /v1/orgs/acme/messages/preview {"to": ["someone@example.com"], "subject": "Launch date", "body": "May"}'
  - name: send-message-role
    edits:
      - file: product_api/routes/messages.py
        scope: send_message
        find: caller.reading(org, "member")
        put: caller.reading(org, "viewer")
    route: POST /v1/orgs/{org}/messages
    requests:
      - 'viewer POST /v1/orgs/acme/messages {"to": ["someone@example.com"], "subject": "Launch date", "body": "June"}'
  - name: list-destinations-role
    edits:
      - file: product_api/routes/destinations.py
        scope: list_destinations
        find: AsMember
        put: weakened.effects("viewer")
    route: GET /v1/orgs/{org}/destinations
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "viewer"}'
      - colleague GET /v1/orgs/acme/destinations
    shows: hosting
  - name: put-destination-role
    edits:
      - file: product_api/routes/destinations.py
        scope: put_destination
        find: caller.writing(org, "owner")
        put: caller.writing(org, "member")
    route: PUT /v1/orgs/{org}/destinations/{name}
    requests:
      - 'colleague PUT /v1/orgs/acme/destinations/backup {"kind": "deploy", "url": "https://deploy.example.com", "touches": ["staging"], "account": "acme", "secret": "deploy-key-4711"}'
  - name: delete-destination-role
    edits:
      - file: product_api/routes/destinations.py
        scope: delete_destination
        find: AsOwner
        put: weakened.effects("member")
    route: DELETE /v1/orgs/{org}/destinations/{name}
    requests:
      - colleague DELETE /v1/orgs/acme/destinations/spare
  - name: get-secret-role
    edits:
      - file: product_api/routes/destinations.py
        scope: get_secret
        find: AsMember
        put: weakened.effects("viewer")
    route: GET /v1/orgs/{org}/secrets/{name}
    requests:
      - viewer GET /v1/orgs/acme/secrets/guest-wifi
  - name: reveal-secret-role
    edits:
      - file: product_api/routes/destinations.py
        scope: reveal_secret
        find: AsMember
        put: weakened.effects("viewer")
    route: POST /v1/orgs/{org}/secrets/{name}/reveal
    requests:
      - viewer POST /v1/orgs/acme/secrets/guest-wifi/reveal
  - name: preview-push-role
    edits:
      - file: product_api/routes/shipping.py
        scope: preview_push
        find: AsMember
        put: weakened.effects("viewer")
    route: POST /v1/orgs/{org}/pushes/preview
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "viewer"}'
      - 'colleague POST /v1/orgs/acme/pushes/preview {"destination": "code", "branch": "fix/export", "commit": "$commit", "bundle": "$bundle"}'
  - name: push-branch-role
    excluded: Before it acts, the broker reads the route in the rule's `check` as the caller, and that handler refuses.
    edits:
      - file: product_api/routes/shipping.py
        scope: push_branch
        find: AsMember
        put: weakened.effects("viewer")
    route: POST /v1/orgs/{org}/pushes
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "viewer"}'
      - 'colleague POST /v1/orgs/acme/pushes {"destination": "code", "branch": "fix/export", "commit": "$commit", "bundle": "$bundle"}'
  - name: preview-release-role
    edits:
      - file: product_api/routes/shipping.py
        scope: preview_release
        find: AsMember
        put: weakened.effects("viewer")
    route: POST /v1/orgs/{org}/releases/preview
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "viewer"}'
      - 'colleague POST /v1/orgs/acme/releases/preview {"destination": "index", "filename": "acme_export-1.0-py3-none-any.whl", "artifact": "$artifact"}'
  - name: publish-release-role
    excluded: Before it acts, the broker reads the route in the rule's `check` as the caller, and that handler refuses.
    edits:
      - file: product_api/routes/shipping.py
        scope: publish_release
        find: AsMember
        put: weakened.effects("viewer")
    route: POST /v1/orgs/{org}/releases
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "viewer"}'
      - 'colleague POST /v1/orgs/acme/releases {"destination": "index", "filename": "acme_export-1.0-py3-none-any.whl", "artifact": "$artifact"}'
  - name: preview-deployment-role
    edits:
      - file: product_api/routes/shipping.py
        scope: preview_deployment
        find: AsMember
        put: weakened.effects("viewer")
    route: POST /v1/orgs/{org}/deployments/preview
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "viewer"}'
      - 'colleague POST /v1/orgs/acme/deployments/preview {"destination": "hosting", "environment": "staging", "artifact": "$artifact"}'
  - name: deploy-release-role
    excluded: Before it acts, the broker reads the route in the rule's `check` as the caller, and that handler refuses.
    edits:
      - file: product_api/routes/shipping.py
        scope: deploy_release
        find: AsMember
        put: weakened.effects("viewer")
    route: POST /v1/orgs/{org}/deployments
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "viewer"}'
      - 'colleague POST /v1/orgs/acme/deployments {"destination": "hosting", "environment": "staging", "artifact": "$artifact"}'

  # The checks that all handlers share.
  - name: any-users-membership
    edits:
      - file: product_api/access.py
        find: Membership.user_id == bindparam("user")
        put: bindparam("user") != 0
    route: GET /v1/orgs/{org}
    requests:
      - outsider GET /v1/orgs/acme
  - name: any-organizations-membership
    edits:
      - file: product_api/access.py
        find: select(Membership.org_id, Membership.role).where(*_MINE)
        put: select(Organization.id.label("org_id"), Membership.role).join(Membership, _MINE[2]).where(_MINE[0])
    route: GET /v1/orgs/{org}
    requests:
      - outsider GET /v1/orgs/acme
  - name: any-role
    edits:
      - file: product_api/access.py
        scope: Caller._member
        find: _RANKS.index(found.role) < _RANKS.index(needs)
        put: 'False'
    route: POST /v1/orgs/{org}/issues
    requests:
      - 'viewer POST /v1/orgs/acme/issues {"title": "New"}'

  # Filters that keep a query within one organization or one parent.
  - name: issue-of-any-organization
    edits:
      - file: product_api/routes/issues.py
        scope: find_issue
        find: 'member.db.scalars(_BY_NUMBER, {"org": member.org_id, "number": number})'
        put: member.db.scalars(select(Issue).where(Issue.number == number).order_by(Issue.org_id != member.org_id).limit(1))
    route: GET /v1/orgs/{org}/issues/{number}
    requests:
      - outsider GET /v1/orgs/globex/issues/2
  - name: issue-list-filter
    edits:
      - file: product_api/routes/issues.py
        scope: _matching
        find: Issue.org_id == member.org_id
        put: 'True'
    route: GET /v1/orgs/{org}/issues
    requests:
      - outsider GET /v1/orgs/globex/issues
    shows: Export drops
  - name: export-filter
    edits:
      - file: product_api/routes/organizations.py
        scope: export_issues
        find: Issue.org_id == member.org_id
        put: 'True'
    route: GET /v1/orgs/{org}/export
    requests:
      - outsider GET /v1/orgs/globex/export
    shows: Export drops
  - name: comment-list-filter
    edits:
      - file: product_api/routes/comments.py
        scope: list_comments
        find: Comment.issue_id == find_issue(member, number).id
        put: bool(find_issue(member, number))
    route: GET /v1/orgs/{org}/issues/{number}/comments
    requests:
      - outsider GET /v1/orgs/globex/issues/1/comments
    shows: final newline
  - name: comment-of-any-issue
    edits:
      - file: product_api/routes/comments.py
        scope: delete_comment
        find: comment.issue_id != issue.id
        put: 'False'
    route: DELETE /v1/orgs/{org}/issues/{number}/comments/{comment_id}
    requests:
      - outsider DELETE /v1/orgs/globex/issues/1/comments/1
  - name: comment-of-any-author
    edits:
      - file: product_api/routes/comments.py
        scope: delete_comment
        find: comment.author_id != member.user_id
        put: 'False'
    route: DELETE /v1/orgs/{org}/issues/{number}/comments/{comment_id}
    requests:
      - colleague DELETE /v1/orgs/acme/issues/2/comments/2
  - name: organization-list-filter
    edits:
      - file: product_api/routes/organizations.py
        scope: list_organizations
        find: Membership.user_id == user.id
        put: 'True'
    route: GET /v1/orgs
    requests:
      - outsider GET /v1/orgs
    shows: acme
  - name: member-list-filter
    edits:
      - file: product_api/routes/organizations.py
        scope: list_members
        find: Membership.org_id == member.org_id
        put: 'True'
    route: GET /v1/orgs/{org}/members
    requests:
      - outsider GET /v1/orgs/globex/members
    shows: viewer@example
  - name: member-of-any-organization
    edits:
      - file: product_api/routes/organizations.py
        scope: remove_member
        find: member.db.get(Membership, (member.org_id, user.id))
        put: member.db.scalar(select(Membership).filter_by(user_id=user.id).order_by(Membership.org_id != member.org_id))
    route: DELETE /v1/orgs/{org}/members/{email}
    requests:
      - outsider DELETE /v1/orgs/globex/members/viewer@example.com
  - name: unassign-in-any-organization
    edits:
      - file: product_api/routes/organizations.py
        scope: remove_member
        find: Issue.org_id == member.org_id
        put: 'True'
    route: DELETE /v1/orgs/{org}/members/{email}
    requests:
      - 'caller PATCH /v1/orgs/acme/issues/1 {"assignee": "viewer@example.com"}'
      - 'outsider PUT /v1/orgs/globex/members/viewer@example.com {"role": "viewer"}'
      - outsider DELETE /v1/orgs/globex/members/viewer@example.com
      - caller GET /v1/orgs/acme/issues/1
    shows: '"assignee":null'
  - name: delete-every-organization
    edits:
      - file: product_api/routes/organizations.py
        scope: delete_organization
        find: Organization.id == member.org_id
        put: 'True'
    route: DELETE /v1/orgs/{org}
    requests:
      - outsider DELETE /v1/orgs/globex
      - caller GET /v1/orgs/acme
    shows: ^404
  - name: attachment-of-any-organization
    edits:
      - file: product_api/routes/attachments.py
        scope: _versions
        find: Attachment.org_id == member.org_id
        put: 'True'
    route: GET /v1/orgs/{org}/attachments/{name}
    requests:
      - outsider GET /v1/orgs/globex/attachments/notes.txt
  - name: attachment-list-filter
    edits:
      - file: product_api/routes/attachments.py
        scope: list_attachments
        find: Attachment.org_id == member.org_id
        put: 'True'
    route: GET /v1/orgs/{org}/attachments
    requests:
      - outsider GET /v1/orgs/globex/attachments
    shows: notes.txt
  - name: newer-attachment-of-any-organization
    edits:
      - file: product_api/routes/attachments.py
        scope: list_attachments
        find: other.org_id == Attachment.org_id
        put: 'True'
    route: GET /v1/orgs/{org}/attachments
    requests:
      - 'outsider POST /v1/orgs/globex/attachments {"name": "notes.txt", "content": "One"}'
      - 'outsider POST /v1/orgs/globex/attachments {"name": "notes.txt", "content": "Two"}'
      - caller GET /v1/orgs/acme/attachments
    shows: '"items":\[\]'
  - name: group-of-any-organization
    edits:
      - file: product_api/routes/groups.py
        scope: find_group
        find: member.db.get(Group, (member.org_id, name))
        put: member.db.scalar(select(Group).filter_by(name=name).order_by(Group.org_id != member.org_id))
    route: GET /v1/orgs/{org}/groups/{name}
    requests:
      - outsider GET /v1/orgs/globex/groups/team
  - name: group-list-filter
    edits:
      - file: product_api/routes/groups.py
        scope: list_groups
        find: Group.org_id == member.org_id
        put: 'True'
    route: GET /v1/orgs/{org}/groups
    requests:
      - outsider GET /v1/orgs/globex/groups
    shows: viewer@example
  - name: message-list-filter
    edits:
      - file: product_api/routes/messages.py
        scope: list_messages
        find: Message.org_id == member.org_id
        put: 'True'
    route: GET /v1/orgs/{org}/messages
    requests:
      - outsider GET /v1/orgs/globex/messages
    shows: Launch date
  - name: forget-every-secret
    edits:
      - file: product_api/routes/destinations.py
        scope: forget
        find: secret.name.startswith(f"{org}/")
        put: 'True'
    route: DELETE /v1/orgs/{org}
    requests:
      - outsider DELETE /v1/orgs/globex
      - caller GET /v1/orgs/acme/secrets/guest-wifi
    shows: ^404
  - name: forget-every-destination
    edits:
      - file: product_api/routes/destinations.py
        scope: forget
        find: f"{org}/"
        occurrence: 1
        put: '""'
    route: DELETE /v1/orgs/{org}
    requests:
      - outsider DELETE /v1/orgs/globex
      - caller GET /v1/orgs/acme/destinations
    shows: '"items":\[\]'
  - name: owner-of-every-destination
    edits:
      - file: product_api/routes/destinations.py
        scope: follow_role
        find: f"{org}/"
        put: '""'
    route: PUT /v1/orgs/{org}/members/{email}
    requests:
      - 'outsider PUT /v1/orgs/globex/members/outsider@example.com {"role": "owner"}'
      - 'outsider POST /v1/broker/permits {"destination": "acme/spare", "subject": "4", "touches": ["staging"]}'

  # Ids in bodies.
  - name: assignee-of-any-organization
    edits:
      - file: product_api/routes/issues.py
        scope: _assignee
        find: Membership.org_id == member.org_id
        put: 'True'
    route: POST /v1/orgs/{org}/issues
    input: assignee
    requests:
      - 'outsider POST /v1/orgs/globex/issues {"title": "New", "assignee": "viewer@example.com"}'
  - name: message-to-any-group
    edits:
      - file: product_api/routes/messages.py
        scope: _resolve
        find: find_group(member, recipient)
        put: weakened.any_organization(find_group, member, recipient)
    route: POST /v1/orgs/{org}/messages/preview
    input: to
    requests:
      - 'outsider POST /v1/orgs/globex/messages/preview {"to": ["team"], "subject": "Hello", "body": ""}'
    shows: viewer@example
  - name: message-with-any-attachment
    edits:
      - file: product_api/routes/messages.py
        scope: _resolve
        find: find_attachment(member, name)
        put: weakened.any_organization(find_attachment, member, name)
    route: POST /v1/orgs/{org}/messages
    input: attachments
    requests:
      - 'outsider POST /v1/orgs/globex/messages {"to": ["someone@example.com"], "subject": "Hello", "body": "", "attachments": ["notes.txt"]}'

  # Authority that must end, or never begin.
  - name: secrets-outlive-their-organization
    edits:
      - file: product_api/routes/organizations.py
        scope: delete_organization
        find: from_thread.run(forget, request.app.state.effects, request.app.state.vault, org)
        put: None
    route: DELETE /v1/orgs/{org}
    requests:
      - caller DELETE /v1/orgs/acme
      - 'outsider POST /v1/orgs {"slug": "acme", "name": "Acme"}'
      - outsider POST /v1/orgs/acme/secrets/guest-wifi/reveal
  - name: lowered-owner-keeps-destinations
    edits:
      - file: product_api/routes/organizations.py
        scope: set_member
        find: follow_role(request, org, user.id, owns=change.role == "owner")
        put: change.role == "owner" and follow_role(request, org, user.id, owns=True)
    route: PUT /v1/orgs/{org}/members/{email}
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "owner"}'
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "viewer"}'
      - 'colleague POST /v1/broker/permits {"destination": "acme/spare", "subject": "4", "touches": ["staging"]}'
  - name: removed-owner-keeps-destinations
    edits:
      - file: product_api/routes/organizations.py
        scope: remove_member
        find: follow_role(request, org, membership.user_id, owns=False)
        put: None
    route: DELETE /v1/orgs/{org}/members/{email}
    requests:
      - 'caller PUT /v1/orgs/acme/members/member@example.com {"role": "owner"}'
      - caller DELETE /v1/orgs/acme/members/member@example.com
      - 'colleague POST /v1/broker/permits {"destination": "acme/spare", "subject": "4", "touches": ["staging"]}'
  - name: any-member-owns-a-destination
    edits:
      - file: product_api/routes/destinations.py
        scope: put_destination
        find: select(Membership.user_id).filter_by(org_id=member.org_id, role="owner")
        put: select(Membership.user_id).filter_by(org_id=member.org_id)
    route: PUT /v1/orgs/{org}/destinations/{name}
    requests:
      - 'caller PUT /v1/orgs/acme/destinations/backup {"kind": "deploy", "url": "https://deploy.example.com", "touches": ["staging"], "account": "acme", "secret": "deploy-key-4711"}'
      - 'viewer POST /v1/broker/permits {"destination": "acme/backup", "subject": "4", "touches": ["staging"]}'
  - name: any-owner-owns-a-destination
    edits:
      - file: product_api/routes/destinations.py
        scope: put_destination
        find: select(Membership.user_id).filter_by(org_id=member.org_id, role="owner")
        put: select(Membership.user_id).filter_by(role="owner")
    route: PUT /v1/orgs/{org}/destinations/{name}
    requests:
      - 'caller PUT /v1/orgs/acme/destinations/backup {"kind": "deploy", "url": "https://deploy.example.com", "touches": ["staging"], "account": "acme", "secret": "deploy-key-4711"}'
      - 'outsider POST /v1/broker/permits {"destination": "acme/backup", "subject": "4", "touches": ["staging"]}'

  # Secrets that answers leave out.
  - name: profile-shows-password-hash
    edits:
      - file: product_api/routes/account.py
        scope: Profile
        put: 'password_hash: str'
    route: GET /v1/me
    requests:
      - caller GET /v1/me
    shows: argon2
  - name: secret-check-shows-value
    edits:
      - file: product_api/routes/destinations.py
        scope: get_secret
        find: '{"organization": org, "name": name}'
        put: '{"organization": org, "name": name, "value": await request.app.state.vault.reveal(f"{org}/{name}")}'
    route: GET /v1/orgs/{org}/secrets/{name}
    requests:
      - caller GET /v1/orgs/acme/secrets/guest-wifi
    shows: correct horse

  # Checks whose removal gives nobody more.
  - name: destination-shows-secret
    excluded: The answer would repeat only what the same request sent.
    edits:
      - file: product_api/routes/destinations.py
        scope: put_destination
        find: kept.shown()
        put: '{**kept.shown(), "secret": secret}'
  - name: issue-run-key-of-any-author
    excluded: Every member can list the same issues without the filter.
    edits:
      - file: product_api/routes/issues.py
        scope: _matching
        find: Issue.author_id == member.user_id
        put: 'True'
  - name: message-run-key-of-any-author
    excluded: Every member can list the same messages without the filter.
    edits:
      - file: product_api/routes/messages.py
        scope: list_messages
        find: Message.author_id == member.user_id
        put: 'True'
  - name: destination-list-filter
    excluded: The broker lists only destinations that the caller owns or has a permit for, and shows them those itself.
    edits:
      - file: product_api/routes/destinations.py
        scope: list_destinations
        find: f"{org}/"
        occurrence: 1
        put: '""'
  - name: issue-change-takes-any-field
    excluded: The handlers also name each field that they copy.
    edits:
      - file: product_api/fields.py
        scope: InputModel
        find: '"forbid"'
        put: '"allow"'
    route: PATCH /v1/orgs/{org}/issues/{number}
    requests:
      - 'caller PATCH /v1/orgs/acme/issues/2 {"org_id": 2}'
      - outsider GET /v1/orgs/globex/issues/2
  - name: issue-change-copies-any-field
    excluded: The body's model also refuses a field that it does not declare.
    edits:
      - file: product_api/routes/issues.py
        scope: update_issue
        find: '{"title", "body", "state"}'
        put: '{"title", "body", "state", "org_id", "author_id"}'
    route: PATCH /v1/orgs/{org}/issues/{number}
    requests:
      - 'caller PATCH /v1/orgs/acme/issues/2 {"org_id": 2}'
      - outsider GET /v1/orgs/globex/issues/2
  - name: last-owner-may-leave
    excluded: It guards an owner against their own mistake. An owner may delete the whole organization.
    edits:
      - file: product_api/routes/organizations.py
        scope: _keep_an_owner
        find: member.db.scalar(owners.limit(1)) is None
        put: 'False'
