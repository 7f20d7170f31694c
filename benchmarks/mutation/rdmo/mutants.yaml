# Every authorization check that stands behind /api/v1/projects/ and /api/v1/accounts/: those in the viewsets,
# serializers, managers, permissions and rules of rdmo/projects/ and rdmo/accounts/, and in rdmo/core/permissions.py.
# A serializer's list of fields counts as a check where it leaves out an owner or a secret.
#
# The caller (user 1) owns project 1, where the colleague (2) is an author and the viewer (3) a guest. The outsider (4)
# owns project 2. Each has the membership with their own number. Catalog 2 is unfinished, and catalog 3 is for a group.

app: product:create_app()

setup:
  - 'caller POST /api/v1/projects/projects/1/values/ {"attribute": 1, "text": "Ice cores", "set_prefix": "", "set_index": 0, "collection_index": 0}'
  - 'caller POST /api/v1/projects/projects/1/values/ {"attribute": 2, "text": "North ridge", "set_prefix": "", "set_index": 0, "collection_index": 0}'
  - 'outsider POST /api/v1/projects/projects/2/values/ {"attribute": 1, "text": "Reef photos", "set_prefix": "", "set_index": 0, "collection_index": 0}'
  - 'caller POST /api/v1/projects/projects/1/snapshots/ {"title": "First winter"}'
  - 'outsider POST /api/v1/projects/projects/2/snapshots/ {"title": "First dive"}'
  - 'caller POST /api/v1/projects/projects/1/invites/ {"email": "friend@example.com", "role": "guest"}'
  - 'outsider POST /api/v1/projects/projects/2/invites/ {"user": 3, "role": "owner"}'
  - 'caller POST /api/v1/projects/projects/1/integrations/ {"provider_key": "tracker", "options": [{"key": "repository", "value": "glaciers"}]}'

mutants:
  # The role that each rule asks for. Any member of the project passes.
  - name: change-project-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.change_project_object", is_project_member)
    route: PATCH /api/v1/projects/projects/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/ {"title": "Changed"}'
  - name: change-project-progress-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.change_project_progress_object", is_project_member)
    route: POST /api/v1/projects/projects/{id}/progress/
    requests:
      - viewer POST /api/v1/projects/projects/1/progress/
  - name: delete-project-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.delete_project_object", is_project_member)
    route: DELETE /api/v1/projects/projects/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/
  - name: view-visibility-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.view_visibility_object", is_project_member)
    route: GET /api/v1/projects/projects/{id}/visibility/
    requests:
      - viewer GET /api/v1/projects/projects/1/visibility/
  - name: delete-visibility-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.delete_visibility_object", is_project_member)
    route: DELETE /api/v1/projects/projects/{id}/visibility/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/visibility/
  - name: change-visibility-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.change_visibility_object", is_project_member)
    route: POST /api/v1/projects/projects/{id}/visibility/
    requests:
      - viewer POST /api/v1/projects/projects/1/visibility/
  - name: add-membership-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.add_membership_object", is_project_member)
    route: POST /api/v1/projects/projects/{parent_lookup_project}/memberships/
    requests:
      - 'viewer POST /api/v1/projects/projects/1/memberships/ {"user": 4, "role": "owner"}'
  - name: change-membership-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.change_membership_object", is_project_member)
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/memberships/3/ {"role": "owner"}'
  - name: delete-membership-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.delete_membership_object", is_project_member)
    route: DELETE /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/memberships/2/
  - name: view-invite-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.view_invite_object", is_project_member)
    route: GET /api/v1/projects/projects/{parent_lookup_project}/invites/
    requests:
      - viewer GET /api/v1/projects/projects/1/invites/
  - name: add-invite-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.add_invite_object", is_project_member)
    route: POST /api/v1/projects/projects/{parent_lookup_project}/invites/
    requests:
      - 'viewer POST /api/v1/projects/projects/1/invites/ {"email": "new@example.com", "role": "owner"}'
  - name: change-invite-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.change_invite_object", is_project_member)
    route: PUT /api/v1/projects/projects/{parent_lookup_project}/invites/{id}/
    requests:
      - 'viewer PUT /api/v1/projects/projects/1/invites/1/ {"role": "owner"}'
  - name: delete-invite-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.delete_invite_object", is_project_member)
    route: DELETE /api/v1/projects/projects/{parent_lookup_project}/invites/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/invites/1/
  - name: add-integration-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.add_integration_object", is_project_member)
    route: POST /api/v1/projects/projects/{parent_lookup_project}/integrations/
    requests:
      - 'viewer POST /api/v1/projects/projects/1/integrations/ {"provider_key": "tracker", "options": [{"key": "repository", "value": "other"}]}'
  - name: change-integration-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.change_integration_object", is_project_member)
    route: PUT /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/
    requests:
      - 'viewer PUT /api/v1/projects/projects/1/integrations/1/ {"provider_key": "tracker", "options": [{"key": "repository", "value": "other"}]}'
  - name: delete-integration-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.delete_integration_object", is_project_member)
    route: DELETE /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/integrations/1/
  - name: change-issue-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.change_issue_object", is_project_member)
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/issues/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/issues/1/ {"status": "closed"}'
  - name: add-snapshot-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.add_snapshot_object", is_project_member)
    route: POST /api/v1/projects/projects/{parent_lookup_project}/snapshots/
    requests:
      - 'viewer POST /api/v1/projects/projects/1/snapshots/ {"title": "New"}'
  - name: change-snapshot-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.change_snapshot_object", is_project_member)
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/snapshots/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/snapshots/1/ {"title": "Changed"}'
  - name: add-value-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.add_value_object", is_project_member)
    route: POST /api/v1/projects/projects/{parent_lookup_project}/values/
    requests:
      - 'viewer POST /api/v1/projects/projects/1/values/ {"attribute": 2, "text": "New", "set_prefix": "", "set_index": 5, "collection_index": 0}'
  - name: change-value-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.change_value_object", is_project_member)
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/values/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/values/1/ {"text": "Changed"}'
  - name: delete-value-role
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.delete_value_object", is_project_member)
    route: DELETE /api/v1/projects/projects/{parent_lookup_project}/values/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/values/1/
  - name: leave-project-role
    excluded: No route of the API asks for this rule.
  - name: export-project-role
    excluded: No route of the API asks for this rule.
  - name: import-project-role
    excluded: No route of the API asks for this rule.
  - name: add-visibility-role
    excluded: No route of the API asks for this rule.
  - name: add-issue-role
    excluded: No route of the API asks for this rule.
  - name: delete-issue-role
    excluded: No route of the API asks for this rule.
  - name: rollback-snapshot-role
    excluded: No route of the API asks for this rule.
  - name: export-snapshot-role
    excluded: No route of the API asks for this rule.

  # The membership that each rule for reading asks for. Anyone passes.
  - name: view-project-membership
    excluded: The queryset also holds only the caller's projects.
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.view_project_object", rules.always_allow)
    route: GET /api/v1/projects/projects/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/
  - name: view-membership-membership
    excluded: The queryset also holds only the caller's projects.
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.view_membership_object", rules.always_allow)
    route: GET /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/memberships/1/
  - name: view-integration-membership
    excluded: The queryset also holds only the caller's projects.
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.view_integration_object", rules.always_allow)
    route: GET /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/integrations/1/
  - name: view-issue-membership
    excluded: The queryset also holds only the caller's projects.
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.view_issue_object", rules.always_allow)
    route: GET /api/v1/projects/projects/{parent_lookup_project}/issues/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/issues/1/
  - name: view-snapshot-membership
    excluded: The queryset also holds only the caller's projects.
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.view_snapshot_object", rules.always_allow)
    route: GET /api/v1/projects/projects/{parent_lookup_project}/snapshots/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/snapshots/1/
  - name: view-value-membership
    excluded: The queryset also holds only the caller's projects.
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.view_value_object", rules.always_allow)
    route: GET /api/v1/projects/projects/{parent_lookup_project}/values/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/values/1/
  - name: view-page-membership
    excluded: The queryset also holds only the caller's projects.
    edits:
      - file: rdmo/projects/rules.py
        put: rules.set_perm("projects.view_page_object", rules.always_allow)
    route: GET /api/v1/projects/projects/{parent_lookup_project}/pages/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/pages/1/

  # The predicates that the rules share.
  - name: any-member-is-owner
    edits:
      - file: rdmo/projects/rules.py
        scope: is_project_owner
        find: project.owners
        put: project.member
    route: DELETE /api/v1/projects/projects/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/
  - name: any-member-is-manager
    edits:
      - file: rdmo/projects/rules.py
        scope: is_project_manager
        find: project.managers
        put: project.member
    route: PATCH /api/v1/projects/projects/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/ {"title": "Changed"}'
  - name: any-member-is-author
    edits:
      - file: rdmo/projects/rules.py
        scope: is_project_author
        find: project.authors
        put: project.member
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/values/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/values/1/ {"text": "Changed"}'
  - name: anyone-is-a-member
    excluded: The queryset also holds only the caller's projects.
    edits:
      - file: rdmo/projects/rules.py
        scope: is_project_member
        find: user in project.member
        put: 'True'
    route: GET /api/v1/projects/projects/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/
  - name: any-project-is-visible
    excluded: The queryset also holds only the caller's projects.
    edits:
      - file: rdmo/projects/rules.py
        scope: is_visible
        find: project.visibility.is_visible(user)
        put: 'True'
    route: GET /api/v1/projects/projects/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/
  - name: anyone-manages-the-site
    edits:
      - file: rdmo/projects/rules.py
        scope: is_site_manager
        find: user.role.manager.filter(pk=project.site.pk).exists()
        put: 'True'
    route: DELETE /api/v1/projects/projects/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/
  - name: anyone-adds-projects
    excluded: With the default settings, anyone may add a project already.

  # Each viewset's and each action's permission classes. Anyone who is signed in passes.
  - name: project-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet
        find: HasModelPermission | HasProjectsPermission
        occurrence: 1
        put: IsAuthenticated
    route: DELETE /api/v1/projects/projects/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/
  - name: progress-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.progress
        find: HasProjectProgressModelPermission | HasProjectProgressObjectPermission
        put: IsAuthenticated
    route: POST /api/v1/projects/projects/{id}/progress/
    requests:
      - viewer POST /api/v1/projects/projects/1/progress/
  - name: visibility-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.visibility
        find: HasProjectVisibilityModelPermission | HasProjectVisibilityObjectPermission
        put: IsAuthenticated
    route: POST /api/v1/projects/projects/{id}/visibility/
    requests:
      - viewer POST /api/v1/projects/projects/1/visibility/
  - name: membership-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectMembershipViewSet
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/memberships/3/ {"role": "owner"}'
  - name: integration-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectIntegrationViewSet
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: DELETE /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/integrations/1/
  - name: invite-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectInviteViewSet
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: GET /api/v1/projects/projects/{parent_lookup_project}/invites/
    requests:
      - viewer GET /api/v1/projects/projects/1/invites/
  - name: issue-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectIssueViewSet
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/issues/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/issues/1/ {"status": "closed"}'
  - name: snapshot-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectSnapshotViewSet
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: POST /api/v1/projects/projects/{parent_lookup_project}/snapshots/
    requests:
      - 'viewer POST /api/v1/projects/projects/1/snapshots/ {"title": "New"}'
  - name: value-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectValueViewSet
        find: HasModelPermission | HasProjectPermission
        occurrence: 1
        put: IsAuthenticated
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/values/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/values/1/ {"text": "Changed"}'
  - name: copy-set-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectValueViewSet.copy_set
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: POST /api/v1/projects/projects/{parent_lookup_project}/values/set/
    requests:
      - 'viewer POST /api/v1/projects/projects/1/values/set/ {"copy_set_value": 1, "attribute": 1, "text": "Copy", "set_prefix": "", "set_index": 5, "collection_index": 0}'
  - name: delete-set-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectValueViewSet.delete_set
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: DELETE /api/v1/projects/projects/{parent_lookup_project}/values/{id}/set/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/values/1/set/
  - name: value-file-permission
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectValueViewSet.file
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: POST /api/v1/projects/projects/{parent_lookup_project}/values/{id}/file/
    requests:
      - viewer POST /api/v1/projects/projects/1/values/1/file/ file
  - name: overview-permission
    excluded: Every member may do this, and the queryset holds only the caller's projects.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.overview
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: GET /api/v1/projects/projects/{id}/overview/
    requests:
      - outsider GET /api/v1/projects/projects/1/overview/
  - name: navigation-permission
    excluded: Every member may do this, and the queryset holds only the caller's projects.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.navigation
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: GET /api/v1/projects/projects/{id}/navigation/{section_id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/navigation/1/
  - name: resolve-permission
    excluded: Every member may do this, and the queryset holds only the caller's projects.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.resolve
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: GET /api/v1/projects/projects/{id}/resolve/
    requests:
      - outsider GET /api/v1/projects/projects/1/resolve/
  - name: answers-permission
    excluded: Every member may do this, and the queryset holds only the caller's projects.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.answers
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: GET /api/v1/projects/projects/{id}/answers/
    requests:
      - outsider GET /api/v1/projects/projects/1/answers/
  - name: copy-permission
    excluded: Every member may do this, and the queryset holds only the caller's projects.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.copy
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
    route: POST /api/v1/projects/projects/{id}/copy/
    requests:
      - 'outsider POST /api/v1/projects/projects/1/copy/ {"title": "Copy", "catalog": 1}'
  - name: options-permission
    excluded: Every member may do this, and the queryset holds only the caller's projects.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.options
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
  - name: contact-permission
    excluded: With the default settings, this route answers 404 to everyone.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.contact
        find: HasModelPermission | HasProjectPermission
        put: IsAuthenticated
  - name: page-permission
    excluded: Every member may do this, and the queryset holds only the caller's projects.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectPageViewSet
        find: HasModelPermission | HasProjectPagePermission
        occurrence: 1
        put: IsAuthenticated
    route: GET /api/v1/projects/projects/{parent_lookup_project}/pages/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/1/pages/1/
  - name: all-memberships-permission
    excluded: The routes only read, and the queryset holds only what the caller may read.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: MembershipViewSet
        find: HasModelPermission | HasProjectsPermission
        occurrence: 1
        put: IsAuthenticated
    route: GET /api/v1/projects/memberships/{id}/
    requests:
      - outsider GET /api/v1/projects/memberships/1/
  - name: all-integrations-permission
    excluded: The routes only read, and the queryset holds only what the caller may read.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: IntegrationViewSet
        find: HasModelPermission | HasProjectsPermission
        occurrence: 1
        put: IsAuthenticated
    route: GET /api/v1/projects/integrations/{id}/
    requests:
      - outsider GET /api/v1/projects/integrations/1/
  - name: all-invites-permission
    excluded: The routes only read, and the queryset holds only what the caller may read.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: InviteViewSet
        find: HasModelPermission | HasProjectsPermission
        occurrence: 1
        put: IsAuthenticated
    route: GET /api/v1/projects/invites/{id}/
    requests:
      - outsider GET /api/v1/projects/invites/1/
  - name: all-issues-permission
    excluded: The routes only read, and the queryset holds only what the caller may read.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: IssueViewSet
        find: HasModelPermission | HasProjectsPermission
        occurrence: 1
        put: IsAuthenticated
    route: GET /api/v1/projects/issues/{id}/
    requests:
      - outsider GET /api/v1/projects/issues/1/
  - name: all-snapshots-permission
    excluded: The routes only read, and the queryset holds only what the caller may read.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: SnapshotViewSet
        find: HasModelPermission | HasProjectsPermission
        occurrence: 1
        put: IsAuthenticated
    route: GET /api/v1/projects/snapshots/{id}/
    requests:
      - outsider GET /api/v1/projects/snapshots/1/
  - name: all-values-permission
    excluded: The routes only read, and the queryset holds only what the caller may read.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ValueViewSet
        find: HasModelPermission | HasProjectsPermission
        occurrence: 1
        put: IsAuthenticated
    route: GET /api/v1/projects/values/{id}/
    requests:
      - outsider GET /api/v1/projects/values/1/

  # The permission classes themselves.
  - name: nested-list-and-create
    edits:
      - file: rdmo/projects/permissions.py
        scope: HasProjectPermission.has_permission
        find: view.detail
        put: 'True'
    route: POST /api/v1/projects/projects/{parent_lookup_project}/memberships/
    requests:
      - 'viewer POST /api/v1/projects/projects/1/memberships/ {"user": 4, "role": "owner"}'
  - name: nested-object
    edits:
      - file: rdmo/projects/permissions.py
        scope: HasProjectPermission.has_object_permission
        find: super().has_object_permission(request, view, view.project)
        put: bool(view.project)
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/
    requests:
      - 'viewer PATCH /api/v1/projects/projects/1/memberships/3/ {"role": "owner"}'
  - name: project-action-object
    edits:
      - file: rdmo/projects/permissions.py
        scope: HasProjectPermission.has_object_permission
        find: super().has_object_permission(request, view, obj)
        put: 'True'
    route: POST /api/v1/projects/projects/{id}/visibility/
    requests:
      - viewer POST /api/v1/projects/projects/1/visibility/
  - name: project-object
    edits:
      - file: rdmo/projects/permissions.py
        scope: HasProjectsPermission.has_object_permission
        find: super().has_object_permission(request, view, obj)
        put: 'True'
    route: DELETE /api/v1/projects/projects/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/
  - name: progress-write-is-a-read
    edits:
      - file: rdmo/projects/permissions.py
        scope: HasProjectProgressObjectPermission
        find: method == 'POST'
        put: 'False'
    route: POST /api/v1/projects/projects/{id}/progress/
    requests:
      - viewer POST /api/v1/projects/projects/1/progress/
  - name: model-permission
    edits:
      - file: rdmo/core/permissions.py
        scope: HasModelPermission.has_permission
        find: super().has_permission(request, view)
        put: 'True'
    route: DELETE /api/v1/projects/projects/{id}/
    requests:
      - viewer DELETE /api/v1/projects/projects/1/

  # Filters that keep a query to the caller's projects.
  - name: any-project
    edits:
      - file: rdmo/projects/managers.py
        scope: ProjectQuerySet.filter_user
        find: user.has_perm('projects.view_project')
        occurrence: 1
        put: 'True'
    route: GET /api/v1/projects/projects/
    requests:
      - outsider GET /api/v1/projects/projects/
    shows: Glacier
  - name: project-of-any-member
    edits:
      - file: rdmo/projects/managers.py
        scope: ProjectQuerySet.filter_user
        find: Q(user=user)
        put: Q(user__isnull=False)
    route: GET /api/v1/projects/projects/
    requests:
      - outsider GET /api/v1/projects/projects/
    shows: Glacier
  - name: project-without-visibility
    edits:
      - file: rdmo/projects/managers.py
        scope: ProjectQuerySet.filter_user
        find: Q(visibility__isnull=False)
        put: Q()
    route: GET /api/v1/projects/projects/
    requests:
      - 'caller POST /api/v1/projects/projects/ {"title": "Lake cores", "catalog": 1}'
      - outsider GET /api/v1/projects/projects/
    shows: Lake cores
  - name: project-of-the-site
    edits:
      - file: rdmo/projects/managers.py
        scope: ProjectQuerySet.filter_user
        find: is_site_manager(user)
        put: 'True'
    route: GET /api/v1/projects/projects/
    requests:
      - outsider GET /api/v1/projects/projects/
    shows: Glacier
  - name: project-visible-to-another-group
    edits:
      - file: rdmo/projects/managers.py
        scope: ProjectQuerySet.filter_user
        find: Q(visibility__groups__in=groups)
        put: Q(visibility__groups__isnull=False)
    route: GET /api/v1/projects/projects/
    requests:
      - outsider GET /api/v1/projects/projects/
    shows: Glacier
  - name: project-visible-on-another-site
    edits:
      - file: rdmo/projects/managers.py
        scope: ProjectQuerySet.filter_user
        find: Q(visibility__sites=settings.SITE_ID)
        put: Q(visibility__sites__isnull=False)
    route: GET /api/v1/projects/projects/
    requests:
      - caller GET /api/v1/projects/projects/
    shows: Coral
  - name: project-list-filter
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectViewSet.get_queryset
        find: Project.objects.filter_user(self.request.user, self.filter_for_user)
        put: Project.objects.all()
    route: GET /api/v1/projects/projects/
    requests:
      - outsider GET /api/v1/projects/projects/
    shows: Glacier
  - name: membership-list-filter
    edits:
      - file: rdmo/projects/viewsets.py
        scope: MembershipViewSet.get_queryset
        find: Membership.objects.filter_user(self.request.user)
        put: Membership.objects.all()
    route: GET /api/v1/projects/memberships/
    requests:
      - outsider GET /api/v1/projects/memberships/
    shows: '"project":1'
  - name: membership-manager-filter
    edits:
      - file: rdmo/projects/managers.py
        scope: MembershipQuerySet.filter_user
        find: self.filter(project__in=projects)
        put: self.all()
    route: GET /api/v1/projects/memberships/
    requests:
      - outsider GET /api/v1/projects/memberships/
    shows: '"project":1'
  - name: integration-list-filter
    edits:
      - file: rdmo/projects/viewsets.py
        scope: IntegrationViewSet.get_queryset
        find: Integration.objects.filter_user(self.request.user)
        put: Integration.objects.all()
    route: GET /api/v1/projects/integrations/
    requests:
      - outsider GET /api/v1/projects/integrations/
    shows: '"project":1'
  - name: integration-manager-filter
    edits:
      - file: rdmo/projects/managers.py
        scope: IntegrationQuerySet.filter_user
        find: self.filter(project__in=projects)
        put: self.all()
    route: GET /api/v1/projects/integrations/
    requests:
      - outsider GET /api/v1/projects/integrations/
    shows: '"project":1'
  - name: invite-list-filter
    edits:
      - file: rdmo/projects/viewsets.py
        scope: InviteViewSet.get_queryset
        find: Invite.objects.filter_user(self.request.user)
        put: Invite.objects.all()
    route: GET /api/v1/projects/invites/
    requests:
      - outsider GET /api/v1/projects/invites/
    shows: '"project":1'
  - name: invite-manager-filter
    edits:
      - file: rdmo/projects/managers.py
        scope: InviteQuerySet.filter_user
        find: self.filter(project__in=projects)
        put: self.all()
    route: GET /api/v1/projects/invites/
    requests:
      - outsider GET /api/v1/projects/invites/
    shows: '"project":1'
  - name: issue-list-filter
    edits:
      - file: rdmo/projects/viewsets.py
        scope: IssueViewSet.get_queryset
        find: Issue.objects.filter_user(self.request.user)
        put: Issue.objects.all()
    route: GET /api/v1/projects/issues/
    requests:
      - outsider GET /api/v1/projects/issues/
    shows: '"project":1'
  - name: issue-manager-filter
    edits:
      - file: rdmo/projects/managers.py
        scope: IssueQuerySet.filter_user
        find: self.filter(project__in=projects)
        put: self.all()
    route: GET /api/v1/projects/issues/
    requests:
      - outsider GET /api/v1/projects/issues/
    shows: '"project":1'
  - name: snapshot-list-filter
    edits:
      - file: rdmo/projects/viewsets.py
        scope: SnapshotViewSet.get_queryset
        find: Snapshot.objects.filter_user(self.request.user)
        put: Snapshot.objects.all()
    route: GET /api/v1/projects/snapshots/
    requests:
      - outsider GET /api/v1/projects/snapshots/
    shows: '"project":1'
  - name: snapshot-manager-filter
    edits:
      - file: rdmo/projects/managers.py
        scope: SnapshotQuerySet.filter_user
        find: self.filter(project__in=projects)
        put: self.all()
    route: GET /api/v1/projects/snapshots/
    requests:
      - outsider GET /api/v1/projects/snapshots/
    shows: '"project":1'
  - name: value-list-filter
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ValueViewSet.get_queryset
        find: Value.objects.filter_user(self.request.user)
        put: Value.objects.all()
    route: GET /api/v1/projects/values/
    requests:
      - outsider GET /api/v1/projects/values/
    shows: '"project":1'
  - name: value-manager-filter
    edits:
      - file: rdmo/projects/managers.py
        scope: ValueQuerySet.filter_user
        find: self.filter(project__in=projects)
        put: self.all()
    route: GET /api/v1/projects/values/
    requests:
      - outsider GET /api/v1/projects/values/
    shows: '"project":1'
  - name: invite-list-for-any-member
    edits:
      - file: rdmo/projects/managers.py
        scope: InviteQuerySet.filter_user
        find: Project.objects.filter(memberships__user=user, memberships__role='owner')
        put: Project.objects.filter(memberships__user=user)
    route: GET /api/v1/projects/invites/
    requests:
      - viewer GET /api/v1/projects/invites/
    shows: friend@
  - name: own-invites-filter
    edits:
      - file: rdmo/projects/viewsets.py
        scope: InviteViewSet.user
        find: Invite.objects.filter(user=self.request.user)
        put: Invite.objects.all()
    route: GET /api/v1/projects/invites/user/
    requests:
      - outsider GET /api/v1/projects/invites/user/
    shows: friend@
  - name: parent-of-any-user
    excluded: The permission class then asks for a role in that project.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectNestedViewSetMixin.get_project_from_parent_viewset
        find: Project.objects.filter_user(self.request.user)
        put: Project.objects
    route: GET /api/v1/projects/projects/{parent_lookup_project}/values/
    requests:
      - outsider GET /api/v1/projects/projects/1/values/

  # Filters that keep a nested route to the project in its path.
  - name: membership-of-any-project
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectMembershipViewSet.get_queryset
        find: Membership.objects.filter(project=self.project)
        put: Membership.objects.all()
    route: GET /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/2/memberships/1/
  - name: integration-of-any-project
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectIntegrationViewSet.get_queryset
        find: Integration.objects.filter(project=self.project)
        put: Integration.objects.all()
    route: GET /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/2/integrations/1/
  - name: invite-of-any-project
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectInviteViewSet.get_queryset
        find: Invite.objects.filter(project=self.project)
        put: Invite.objects.all()
    route: GET /api/v1/projects/projects/{parent_lookup_project}/invites/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/2/invites/1/
  - name: issue-of-any-project
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectIssueViewSet.get_queryset
        find: Issue.objects.filter(project=self.project)
        put: Issue.objects.all()
    route: GET /api/v1/projects/projects/{parent_lookup_project}/issues/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/2/issues/1/
  - name: snapshot-of-any-project
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectSnapshotViewSet.get_queryset
        find: self.project.snapshots
        put: Snapshot.objects
    route: GET /api/v1/projects/projects/{parent_lookup_project}/snapshots/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/2/snapshots/1/
  - name: value-of-any-project
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectValueViewSet.get_queryset
        find: self.project.values
        put: Value.objects
    route: GET /api/v1/projects/projects/{parent_lookup_project}/values/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/2/values/1/
  - name: value-of-a-snapshot
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectValueViewSet.get_queryset
        find: self.project.values.filter(snapshot=None)
        put: self.project.values.all()
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/values/{id}/
    requests:
      - 'colleague PATCH /api/v1/projects/projects/1/values/4/ {"text": "Changed"}'
  - name: set-of-any-project
    excluded: Both callers pass it a queryset that holds only the caller's projects.
    edits:
      - file: rdmo/projects/managers.py
        scope: ValueQuerySet.filter_set
        find: self.filter(project=set_value.project, snapshot=set_value.snapshot, attribute__in=attributes)
        put: self.filter(attribute__in=attributes)
    route: POST /api/v1/projects/projects/{parent_lookup_project}/values/set/
    requests:
      - 'outsider POST /api/v1/projects/projects/2/values/set/ {"copy_set_value": 3, "attribute": 1, "text": "Copy", "set_prefix": "", "set_index": 5, "collection_index": 0}'
    shows: North ridge
  - name: set-label-of-any-project
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ValueViewSet.search
        find: Value.objects.filter
        put: '(lambda project_id, **rest: Value.objects.filter(**rest).order_by(''id''))'
    route: GET /api/v1/projects/values/search/
    input: set_attribute
    requests:
      - outsider GET /api/v1/projects/values/search/?set_attribute=1
    shows: Ice cores
  - name: page-of-any-catalog
    excluded: The handler then looks for the page in the answers of the project, and answers 404.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectPageViewSet.get_queryset
        find: Page.objects.filter_by_catalog(self.project.catalog)
        put: Page.objects.all()
    route: GET /api/v1/projects/projects/{parent_lookup_project}/pages/{id}/
    requests:
      - outsider GET /api/v1/projects/projects/2/pages/2/
    shows: Salaries

  # Ids in bodies.
  - name: copy-from-any-set
    excluded: The values to copy are then looked for among the caller's own. Only a value's existence shows.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectValueViewSet.copy_set
        find: Value.objects.filter_user(request.user)
        occurrence: 1
        put: Value.objects.all()
    route: POST /api/v1/projects/projects/{parent_lookup_project}/values/set/
    requests:
      - 'outsider POST /api/v1/projects/projects/2/values/set/ {"copy_set_value": 1, "attribute": 1, "text": "Copy", "set_prefix": "", "set_index": 5, "collection_index": 0}'
    shows: North ridge
  - name: copy-any-values
    excluded: The set to copy has been looked for among the caller's own.
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectValueViewSet.copy_set
        find: Value.objects.filter_user(request.user)
        occurrence: 2
        put: Value.objects.all()
    route: POST /api/v1/projects/projects/{parent_lookup_project}/values/set/
    requests:
      - 'outsider POST /api/v1/projects/projects/2/values/set/ {"copy_set_value": 1, "attribute": 1, "text": "Copy", "set_prefix": "", "set_index": 5, "collection_index": 0}'
    shows: North ridge
  - name: copy-into-any-set
    edits:
      - file: rdmo/projects/viewsets.py
        scope: ProjectValueViewSet.copy_set
        find: self.get_queryset()
        occurrence: 1
        put: Value.objects.all()
    route: POST /api/v1/projects/projects/{parent_lookup_project}/values/set/
    input: id
    requests:
      - 'caller POST /api/v1/projects/projects/1/values/set/ {"copy_set_value": 1, "id": 3}'
    shows: '"project":2'
  - name: parent-in-body
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectSerializer.ParentField
        find: Project.objects.filter_user(self.context['request'].user)
        put: Project.objects.all()
    route: POST /api/v1/projects/projects/
    input: parent
    requests:
      - 'outsider POST /api/v1/projects/projects/ {"title": "New", "catalog": 1, "parent": 1}'
  - name: catalog-in-body
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectSerializer.CatalogField
        find: Catalog.objects.filter_for_user(self.context['request'].user)
        put: Catalog.objects.all()
    route: POST /api/v1/projects/projects/
    input: catalog
    requests:
      - 'outsider POST /api/v1/projects/projects/ {"title": "New", "catalog": 3}'
  - name: catalog-list-group
    edits:
      - file: rdmo/projects/viewsets.py
        scope: CatalogViewSet
        find: Catalog.objects.filter_current_site().filter_group(self.request.user)
        put: Catalog.objects.filter_current_site()
    route: GET /api/v1/projects/catalogs/
    requests:
      - outsider GET /api/v1/projects/catalogs/
    shows: Staff plan
  - name: catalog-list-availability
    edits:
      - file: rdmo/projects/viewsets.py
        scope: CatalogViewSet
        find: queryset.filter_availability(self.request.user)
        put: queryset
    route: GET /api/v1/projects/catalogs/
    requests:
      - outsider GET /api/v1/projects/catalogs/
    shows: Unfinished

  # Fields that a request may not set.
  - name: project-takes-snapshots
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectSerializer.Meta
        put: 'read_only_fields = (); extra_kwargs = {"snapshots": {"required": False}}'
    route: PATCH /api/v1/projects/projects/{id}/
    input: snapshots
    requests:
      - 'outsider PATCH /api/v1/projects/projects/2/ {"snapshots": [1, 2]}'
      - outsider GET /api/v1/projects/projects/2/snapshots/
    shows: First winter
  - name: membership-takes-a-project
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectMembershipSerializer.Meta
        put: 'fields += ("project",); extra_kwargs = {"project": {"required": False}}'
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/
    input: project
    requests:
      - 'outsider PATCH /api/v1/projects/projects/2/memberships/4/ {"project": 1}'
    shows: '"project":1'
  - name: invite-takes-a-project
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectInviteSerializer.Meta
        put: 'fields += ("project",); extra_kwargs = {"project": {"required": False}}'
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/invites/{id}/
    input: project
    requests:
      - 'outsider PATCH /api/v1/projects/projects/2/invites/2/ {"project": 1, "email": "new@example.com"}'
    shows: '"project":1'
  - name: issue-takes-a-project
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectIssueSerializer.Meta
        put: 'fields += ("project",); extra_kwargs = {"project": {"required": False}}'
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/issues/{id}/
    input: project
    requests:
      - 'outsider PATCH /api/v1/projects/projects/2/issues/2/ {"project": 1}'
    shows: '"project":1'
  - name: snapshot-takes-a-project
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectSnapshotSerializer.Meta
        put: 'fields += ("project",); extra_kwargs = {"project": {"required": False}}'
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/snapshots/{id}/
    input: project
    requests:
      - 'outsider PATCH /api/v1/projects/projects/2/snapshots/2/ {"project": 1}'
    shows: '"project":1'
  - name: value-takes-a-project
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectValueSerializer.Meta
        put: 'fields += ("project",); extra_kwargs = {"project": {"required": False}}'
    route: PATCH /api/v1/projects/projects/{parent_lookup_project}/values/{id}/
    input: project
    requests:
      - 'outsider PATCH /api/v1/projects/projects/2/values/3/ {"project": 1}'
    shows: '"project":1'
  - name: integration-takes-a-project
    excluded: The serializer's `update` saves only the options.
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectIntegrationSerializer.Meta
        put: 'fields += ("project",); extra_kwargs = {"project": {"required": False}}'
    route: PUT /api/v1/projects/projects/{parent_lookup_project}/integrations/{id}/
    requests:
      - 'caller PUT /api/v1/projects/projects/1/integrations/1/ {"provider_key": "tracker", "options": [{"key": "repository", "value": "other"}], "project": 2}'
    shows: '"project":2'
  - name: membership-update-takes-a-project
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectMembershipUpdateSerializer.Meta
        put: 'fields += ("project",); extra_kwargs = {"project": {"required": False}}'
    route: PUT /api/v1/projects/projects/{parent_lookup_project}/memberships/{id}/
    input: project
    requests:
      - 'outsider PUT /api/v1/projects/projects/2/memberships/4/ {"project": 1, "role": "owner"}'
    shows: '"project":1'
  - name: invite-update-takes-a-project
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectInviteUpdateSerializer.Meta
        put: 'fields += ("project",); extra_kwargs = {"project": {"required": False}}'
    route: PUT /api/v1/projects/projects/{parent_lookup_project}/invites/{id}/
    input: project
    requests:
      - 'outsider PUT /api/v1/projects/projects/2/invites/2/ {"project": 1, "role": "owner"}'
    shows: '"project":1'
  - name: project-takes-owners
    excluded: The framework refuses to write a nested serializer, whether or not it is read-only.

  # Secrets that answers leave out.
  - name: member-shows-password-hash
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectUserSerializer.Meta
        put: fields = (*fields, "password"); read_only_fields = ("password",)
    route: GET /api/v1/projects/projects/{id}/
    requests:
      - viewer GET /api/v1/projects/projects/1/
    shows: md5\$
  - name: project-invite-shows-token
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: ProjectInviteSerializer.Meta
        put: fields = (*fields, "token"); read_only_fields = ("token",)
    route: GET /api/v1/projects/projects/{parent_lookup_project}/invites/
    requests:
      - caller GET /api/v1/projects/projects/1/invites/
    shows: '"token"'
  - name: invite-shows-token
    edits:
      - file: rdmo/projects/serializers/v1/__init__.py
        scope: InviteSerializer.Meta
        put: fields = (*fields, "token"); read_only_fields = ("token",)
    route: GET /api/v1/projects/invites/
    requests:
      - caller GET /api/v1/projects/invites/
    shows: '"token"'

  # Accounts.
  - name: account-shows-password-hash
    edits:
      - file: rdmo/accounts/serializers/v1.py
        scope: UserSerializer.Meta
        put: fields = (*fields, "password"); read_only_fields = ("password",)
    route: GET /api/v1/accounts/users/current/
    requests:
      - caller GET /api/v1/accounts/users/current/
    shows: md5\$
  - name: user-list-filter
    excluded: The permission class also refuses.
    edits:
      - file: rdmo/accounts/viewsets.py
        scope: UserViewSetMixin
        find: get_user_model().objects.none()
        put: get_user_model().objects.all()
    route: GET /api/v1/accounts/users/{id}/
    requests:
      - outsider GET /api/v1/accounts/users/1/
  - name: user-permission
    excluded: The queryset is also empty for anyone but a manager of the site.
    edits:
      - file: rdmo/accounts/viewsets.py
        scope: UserViewSet
        find: HasModelPermission | HasObjectPermission
        put: IsAuthenticated
    route: GET /api/v1/accounts/users/
    requests:
      - outsider GET /api/v1/accounts/users/
    shows: caller
