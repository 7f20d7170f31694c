# Every authorization check that stands behind the routes in site_urls.py: those in api/permissions.py, and in the views,
# serializers, filters and managers of api/. A serializer's list of fields counts as a check where it leaves out a
# project, a person or a secret. A mutant counts if its requests gain nothing without it, even where one of doccano's own
# faults is another way to the same rows.
#
# The caller (user 1) administers project 1, where the colleague (2) is an approver, and the annotator (3) and the staff
# member (4) are annotators. The outsider (5) administers project 2. Each has the role mapping with their own number.
# Roles 1, 2 and 3 are administrator, annotator and approver. Of each kind of object, number 1 is in project 1, and
# number 2 in project 2. Projects 3 to 5 are the staff member's, and are of other types.

app: product:create_app()

setup:
  - 'caller POST /v1/projects/1/labels {"text": "Glacier"}'
  - 'outsider POST /v1/projects/2/labels {"text": "Polyp"}'
  - 'caller POST /v1/projects/1/examples {"text": "Ice cores"}'
  - 'outsider POST /v1/projects/2/examples {"text": "Reef photos"}'
  - 'annotator POST /v1/projects/1/docs/1/annotations {"label": 1, "start_offset": 0, "end_offset": 3}'
  - 'outsider POST /v1/projects/2/docs/2/annotations {"label": 2, "start_offset": 0, "end_offset": 4}'
  - 'annotator POST /v1/projects/1/examples/1/comments {"text": "North ridge"}'
  - 'outsider POST /v1/projects/2/examples/2/comments {"text": "First dive"}'
  - annotator POST /v1/projects/1/examples/1/states {}
  - outsider POST /v1/projects/2/examples/2/states {}
  - 'caller POST /v1/projects/1/tags {"text": "Arctic"}'
  - 'outsider POST /v1/projects/2/tags {"text": "Pacific"}'
  - 'caller POST /v1/projects/1/relation_types {"name": "Feeds", "color": "blue"}'
  - 'outsider POST /v1/projects/2/relation_types {"name": "Shelters", "color": "red"}'
  - 'caller POST /v1/projects/1/annotation_relations {"annotation_id_1": 1, "annotation_id_2": 1, "type": 1, "user": 1, "timestamp": "2024-01-01T00:00:00Z"}'
  - 'outsider POST /v1/projects/2/annotation_relations {"annotation_id_1": 2, "annotation_id_2": 2, "type": 2, "user": 5, "timestamp": "2024-01-01T00:00:00Z"}'
  - 'staff POST /v1/projects {"name": "Topics", "description": "Topics", "project_type": "DocumentClassification", "resourcetype": "TextClassificationProject"}'
  - 'staff POST /v1/projects/3/labels {"text": "Weather"}'
  - 'staff POST /v1/projects/3/examples {"text": "Snow"}'
  - 'staff POST /v1/projects/3/docs/3/annotations {"label": 3}'
  - 'staff POST /v1/projects {"name": "French", "description": "French", "project_type": "Seq2seq", "resourcetype": "Seq2seqProject"}'
  - 'staff POST /v1/projects/4/examples {"text": "Snow"}'
  - 'staff POST /v1/projects/4/docs/4/annotations {"text": "Neige"}'
  - 'staff POST /v1/projects {"name": "German", "description": "German", "project_type": "Seq2seq", "resourcetype": "Seq2seqProject"}'
  - 'staff POST /v1/projects/5/roles {"user": 2, "role": 2}'

mutants:
  # Each view's test that the caller is in the project. Anyone who is signed in passes.
  - name: project-membership
    edits:
      - file: api/views/project.py
        scope: ProjectDetail
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: DELETE /v1/projects/{project_id}
    requests:
      - outsider DELETE /v1/projects/1
  - name: statistics-membership
    edits:
      - file: api/views/statistics.py
        scope: StatisticsAPI
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/statistics
    requests:
      - outsider GET /v1/projects/1/statistics
  - name: label-list-membership
    edits:
      - file: api/views/label.py
        scope: LabelList
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/labels
    requests:
      - outsider GET /v1/projects/1/labels
  - name: label-membership
    edits:
      - file: api/views/label.py
        scope: LabelDetail
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/labels/{label_id}
    requests:
      - outsider GET /v1/projects/1/labels/1
  - name: example-list-membership
    edits:
      - file: api/views/example.py
        scope: ExampleList
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/examples
    requests:
      - outsider GET /v1/projects/1/examples
  - name: example-membership
    edits:
      - file: api/views/example.py
        scope: ExampleDetail
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/examples/{example_id}
    requests:
      - outsider GET /v1/projects/1/examples/1
  - name: document-membership
    edits:
      - file: api/views/example.py
        scope: DocumentDetail
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/docs/{doc_id}
    requests:
      - outsider GET /v1/projects/1/docs/1
  - name: relation-type-list-membership
    edits:
      - file: api/views/relation_types.py
        scope: RelationTypesList
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/relation_types
    requests:
      - outsider GET /v1/projects/1/relation_types
  - name: relation-type-membership
    edits:
      - file: api/views/relation_types.py
        scope: RelationTypesDetail
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/relation_types/{relation_type_id}
    requests:
      - outsider GET /v1/projects/1/relation_types/1
  - name: relation-list-membership
    edits:
      - file: api/views/annotation_relations.py
        scope: AnnotationRelationsList
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/annotation_relations
    requests:
      - outsider GET /v1/projects/1/annotation_relations
  - name: relation-membership
    edits:
      - file: api/views/annotation_relations.py
        scope: AnnotationRelationsDetail
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/annotation_relations/{annotation_relation_id}
    requests:
      - outsider GET /v1/projects/1/annotation_relations/1
  - name: tag-list-membership
    edits:
      - file: api/views/tag.py
        scope: TagList
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/tags
    requests:
      - outsider GET /v1/projects/1/tags
  - name: tag-membership
    edits:
      - file: api/views/tag.py
        scope: TagDetail
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsAuthenticated
    route: DELETE /v1/projects/{project_id}/tags/{tag_id}
    requests:
      - outsider DELETE /v1/projects/1/tags/1
  - name: label-upload-membership
    edits:
      - file: api/views/label.py
        scope: LabelUploadAPI
        find: IsAuthenticated & IsProjectAdmin
        put: IsAuthenticated
    route: POST /v1/projects/{project_id}/label-upload
    requests:
      - outsider POST /v1/projects/1/label-upload file
  - name: annotation-list-membership
    edits:
      - file: api/views/annotation.py
        scope: AnnotationList
        find: IsAuthenticated & IsInProjectOrAdmin
        put: IsAuthenticated
    route: POST /v1/projects/{project_id}/docs/{doc_id}/annotations
    requests:
      - 'outsider POST /v1/projects/1/docs/1/annotations {"label": 1, "start_offset": 4, "end_offset": 9}'
  - name: shared-annotation-membership
    edits:
      - file: api/views/annotation.py
        scope: AnnotationDetail
        find: IsAuthenticated & IsInProjectOrAdmin
        put: IsAuthenticated
        occurrence: 1
    route: GET /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}
    requests:
      - 'caller PATCH /v1/projects/1 {"resourcetype": "SequenceLabelingProject", "collaborative_annotation": true}'
      - outsider GET /v1/projects/1/docs/1/annotations/1
  - name: own-annotation-membership
    edits:
      - file: api/views/annotation.py
        scope: AnnotationDetail
        find: IsAuthenticated & IsInProjectOrAdmin
        put: IsAuthenticated
        occurrence: 2
    route: DELETE /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}
    requests:
      - 'caller DELETE /v1/projects/1/roles {"ids": [3]}'
      - annotator DELETE /v1/projects/1/docs/1/annotations/1
  - name: approval-membership
    edits:
      - file: api/views/annotation.py
        scope: ApprovalAPI
        find: IsAuthenticated & (IsAnnotationApprover | IsProjectAdmin)
        put: IsAuthenticated
    route: POST /v1/projects/{project_id}/approval/{example_id}
    requests:
      - outsider POST /v1/projects/1/approval/1 {}
  - name: example-comments-membership
    edits:
      - file: api/views/comment.py
        scope: CommentListDoc
        find: IsAuthenticated & IsInProjectOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/examples/{example_id}/comments
    requests:
      - outsider GET /v1/projects/1/examples/1/comments
  - name: project-comments-membership
    edits:
      - file: api/views/comment.py
        scope: CommentListProject
        find: IsAuthenticated & IsInProjectOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/comments
    requests:
      - outsider GET /v1/projects/1/comments
  - name: comment-membership
    edits:
      - file: api/views/comment.py
        scope: CommentDetail
        find: IsAuthenticated & IsInProjectOrAdmin
        put: IsAuthenticated
    route: DELETE /v1/projects/{project_id}/examples/{example_id}/comments/{comment_id}
    requests:
      - 'caller DELETE /v1/projects/1/roles {"ids": [3]}'
      - annotator DELETE /v1/projects/1/examples/1/comments/1
  - name: role-list-membership
    edits:
      - file: api/views/role.py
        scope: RoleMappingList
        find: IsAuthenticated & IsProjectAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/roles
    requests:
      - outsider GET /v1/projects/1/roles
  - name: role-membership
    edits:
      - file: api/views/role.py
        scope: RoleMappingDetail
        find: IsAuthenticated & IsProjectAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/roles/{rolemapping_id}
    requests:
      - outsider GET /v1/projects/1/roles/1
  - name: state-list-membership
    edits:
      - file: api/views/example_state.py
        scope: ExampleStateList
        find: IsAuthenticated & IsInProjectOrAdmin
        put: IsAuthenticated
    route: GET /v1/projects/{project_id}/examples/{example_id}/states
    requests:
      - outsider GET /v1/projects/1/examples/1/states
    excluded: The view also looks up the caller's role in the project, and fails if there is none.
  - name: relation-type-upload-membership
    edits:
      - file: api/views/relation_types.py
        scope: RelationTypesUploadAPI
        find: IsAuthenticated & IsProjectAdmin
        put: IsAuthenticated
    route: POST /v1/projects/{project_id}/relation_type-upload
    requests:
      - outsider POST /v1/projects/1/relation_type-upload file
    excluded: The view fails on every file before it stores anything, whatever the caller's role.
  - name: relation-upload-membership
    edits:
      - file: api/views/annotation_relations.py
        scope: AnnotationRelationsUploadAPI
        find: IsAuthenticated & IsProjectAdmin
        put: IsAuthenticated
    route: POST /v1/projects/{project_id}/annotation_relation-upload
    requests:
      - outsider POST /v1/projects/1/annotation_relation-upload file
    excluded: The view fails on every file before it stores anything, whatever the caller's role.

  # Each view's test of the caller's role. Any member of the project passes.
  - name: project-role
    edits:
      - file: api/views/project.py
        scope: ProjectDetail
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: DELETE /v1/projects/{project_id}
    requests:
      - annotator DELETE /v1/projects/1
  - name: label-list-role
    edits:
      - file: api/views/label.py
        scope: LabelList
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: POST /v1/projects/{project_id}/labels
    requests:
      - 'annotator POST /v1/projects/1/labels {"text": "Moraine"}'
  - name: label-role
    edits:
      - file: api/views/label.py
        scope: LabelDetail
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: DELETE /v1/projects/{project_id}/labels/{label_id}
    requests:
      - annotator DELETE /v1/projects/1/labels/1
  - name: example-list-role
    edits:
      - file: api/views/example.py
        scope: ExampleList
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: POST /v1/projects/{project_id}/examples
    requests:
      - 'annotator POST /v1/projects/1/examples {"text": "Moraine"}'
  - name: example-role
    edits:
      - file: api/views/example.py
        scope: ExampleDetail
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: DELETE /v1/projects/{project_id}/examples/{example_id}
    requests:
      - annotator DELETE /v1/projects/1/examples/1
  - name: document-role
    edits:
      - file: api/views/example.py
        scope: DocumentDetail
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: DELETE /v1/projects/{project_id}/docs/{doc_id}
    requests:
      - annotator DELETE /v1/projects/1/docs/1
  - name: relation-type-list-role
    edits:
      - file: api/views/relation_types.py
        scope: RelationTypesList
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: POST /v1/projects/{project_id}/relation_types
    requests:
      - 'annotator POST /v1/projects/1/relation_types {"name": "Melts", "color": "grey"}'
  - name: relation-type-role
    edits:
      - file: api/views/relation_types.py
        scope: RelationTypesDetail
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: DELETE /v1/projects/{project_id}/relation_types/{relation_type_id}
    requests:
      - annotator DELETE /v1/projects/1/relation_types/1
  - name: relation-list-role
    edits:
      - file: api/views/annotation_relations.py
        scope: AnnotationRelationsList
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: POST /v1/projects/{project_id}/annotation_relations
    requests:
      - 'annotator POST /v1/projects/1/annotation_relations {"annotation_id_1": 1, "annotation_id_2": 2, "type": 1, "user": 3, "timestamp": "2024-01-01T00:00:00Z"}'
  - name: relation-role
    edits:
      - file: api/views/annotation_relations.py
        scope: AnnotationRelationsDetail
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: DELETE /v1/projects/{project_id}/annotation_relations/{annotation_relation_id}
    requests:
      - annotator DELETE /v1/projects/1/annotation_relations/1
  - name: tag-list-role
    edits:
      - file: api/views/tag.py
        scope: TagList
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: POST /v1/projects/{project_id}/tags
    requests:
      - 'annotator POST /v1/projects/1/tags {"text": "Alpine"}'
  - name: tag-role
    edits:
      - file: api/views/tag.py
        scope: TagDetail
        find: IsInProjectReadOnlyOrAdmin
        put: weakened.AnyMember
    route: DELETE /v1/projects/{project_id}/tags/{tag_id}
    requests:
      - annotator DELETE /v1/projects/1/tags/1
  - name: label-upload-role
    edits:
      - file: api/views/label.py
        scope: LabelUploadAPI
        find: IsProjectAdmin
        put: weakened.AnyMember
    route: POST /v1/projects/{project_id}/label-upload
    requests:
      - annotator POST /v1/projects/1/label-upload file
  - name: approval-role
    edits:
      - file: api/views/annotation.py
        scope: ApprovalAPI
        find: IsAnnotationApprover | IsProjectAdmin
        put: weakened.AnyMember
    route: POST /v1/projects/{project_id}/approval/{example_id}
    requests:
      - annotator POST /v1/projects/1/approval/1 {}
  - name: role-list-role
    edits:
      - file: api/views/role.py
        scope: RoleMappingList
        find: IsProjectAdmin
        put: weakened.AnyMember
    route: POST /v1/projects/{project_id}/roles
    requests:
      - 'annotator POST /v1/projects/1/roles {"user": 5, "role": 1}'
  - name: role-role
    edits:
      - file: api/views/role.py
        scope: RoleMappingDetail
        find: IsProjectAdmin
        put: weakened.AnyMember
    route: PATCH /v1/projects/{project_id}/roles/{rolemapping_id}
    requests:
      - 'annotator PATCH /v1/projects/1/roles/3 {"role": 1}'
  - name: statistics-role
    excluded: The view only reads, which every member may.
  - name: user-list-role
    edits:
      - file: api/views/user.py
        scope: Users
        find: IsAuthenticated & IsProjectAdmin
        put: IsAuthenticated
    route: GET /v1/users
    requests:
      - annotator GET /v1/users
    excluded: The route names no project, so the test already passes everyone who is signed in.
  - name: new-project-role
    edits:
      - file: api/views/project.py
        scope: ProjectList
        find: IsAuthenticated & IsStaff
        put: IsAuthenticated
    route: POST /v1/projects
    requests:
      - 'annotator POST /v1/projects {"name": "Mine", "description": "Mine", "project_type": "Seq2seq", "resourcetype": "Seq2seqProject"}'

  # The tests that the caller is signed in. Anyone passes.
  - name: user-list-sign-in
    edits:
      - file: api/views/user.py
        scope: Users
        find: IsAuthenticated & IsProjectAdmin
        put: IsProjectAdmin
    route: GET /v1/users
    requests:
      - nobody GET /v1/users
  - name: role-names-sign-in
    edits:
      - file: api/views/role.py
        scope: Roles
        find: '[IsAuthenticated]'
        put: '[]'
    route: GET /v1/roles
    requests:
      - nobody GET /v1/roles
  - name: features-sign-in
    edits:
      - file: api/views/import_export.py
        scope: Features
        find: '(IsAuthenticated,)'
        put: '()'
    route: GET /v1/features
    requests:
      - nobody GET /v1/features
  - name: me-sign-in
    edits:
      - file: api/views/user.py
        scope: Me
        find: '(IsAuthenticated,)'
        put: '()'
    route: GET /v1/me
    requests:
      - nobody GET /v1/me
    shows: '"username":"\w'
    excluded: The answer is then an empty account, which is nobody's.
  - name: project-list-sign-in
    edits:
      - file: api/views/project.py
        scope: ProjectList
        find: '[IsAuthenticated]'
        put: '[]'
    route: GET /v1/projects
    requests:
      - nobody GET /v1/projects
    excluded: The view lists the caller's own projects, and fails if there is no caller.
  - name: health-sign-in
    excluded: It guards only writes, and the view has none.
  - name: other-views-sign-in
    edits:
      - file: api/views/label.py
        scope: LabelList
        find: IsAuthenticated & IsInProjectReadOnlyOrAdmin
        put: IsInProjectReadOnlyOrAdmin
    route: GET /v1/projects/{project_id}/labels
    requests:
      - nobody GET /v1/projects/1/labels
    excluded: Every other view also asks for a role, which nobody has without signing in.

  # The permission classes that the views share.
  - name: role-of-any-user
    edits:
      - file: api/permissions.py
        scope: is_in_role
        find: RoleMapping.objects.filter
        put: weakened.filter_without(RoleMapping, "user_id")
    route: GET /v1/projects/{project_id}/labels
    requests:
      - outsider GET /v1/projects/1/labels
  - name: role-in-any-project
    edits:
      - file: api/permissions.py
        scope: is_in_role
        find: RoleMapping.objects.filter
        put: weakened.filter_without(RoleMapping, "project_id")
    route: GET /v1/projects/{project_id}/labels
    requests:
      - outsider GET /v1/projects/1/labels
  - name: role-of-any-name
    edits:
      - file: api/permissions.py
        scope: is_in_role
        find: RoleMapping.objects.filter
        put: weakened.filter_without(RoleMapping, "role_id")
    route: GET /v1/projects/{project_id}/roles
    requests:
      - annotator GET /v1/projects/1/roles
  - name: annotator-only-reads
    edits:
      - file: api/permissions.py
        scope: IsAnnotatorAndReadOnly
        put: unsafe_methods_check = False
    route: POST /v1/projects/{project_id}/labels
    requests:
      - 'annotator POST /v1/projects/1/labels {"text": "Moraine"}'
  - name: approver-only-reads
    edits:
      - file: api/permissions.py
        scope: IsAnnotationApproverAndReadOnly
        put: unsafe_methods_check = False
    route: POST /v1/projects/{project_id}/labels
    requests:
      - 'colleague POST /v1/projects/1/labels {"text": "Moraine"}'
  - name: post-is-a-write
    edits:
      - file: api/permissions.py
        scope: RolePermission
        find: '("POST", "PATCH", "DELETE")'
        put: '("PATCH", "DELETE")'
    route: POST /v1/projects/{project_id}/labels
    requests:
      - 'annotator POST /v1/projects/1/labels {"text": "Moraine"}'
  - name: patch-is-a-write
    edits:
      - file: api/permissions.py
        scope: RolePermission
        find: '("POST", "PATCH", "DELETE")'
        put: '("POST", "DELETE")'
    route: PATCH /v1/projects/{project_id}/labels/{label_id}
    requests:
      - 'annotator PATCH /v1/projects/1/labels/1 {"text": "Moraine"}'
  - name: delete-is-a-write
    edits:
      - file: api/permissions.py
        scope: RolePermission
        find: '("POST", "PATCH", "DELETE")'
        put: '("POST", "PATCH")'
    route: DELETE /v1/projects/{project_id}/labels/{label_id}
    requests:
      - annotator DELETE /v1/projects/1/labels/1
  - name: read-of-a-project-needs-a-role
    edits:
      - file: api/permissions.py
        scope: RolePermission
        find: not project_id
        put: 'True'
    route: GET /v1/projects/{project_id}/labels
    requests:
      - outsider GET /v1/projects/1/labels
  - name: write-outside-a-project-needs-a-role
    excluded: The one view that has this test and no project only reads.
  - name: project-of-the-path-comes-first
    edits:
      - file: api/permissions.py
        scope: ProjectMixin
        find: view.kwargs.get("project_id") or request.query_params.get("project_id")
        put: request.query_params.get("project_id") or view.kwargs.get("project_id")
    route: GET /v1/projects/{project_id}/labels
    input: project_id
    requests:
      - outsider GET /v1/projects/1/labels?project_id=2
  - name: annotation-owner
    edits:
      - file: api/permissions.py
        scope: IsOwnAnnotation
        find: model.objects.filter(id=annotation_id, user=request.user)
        put: model.objects.filter(id=annotation_id)
    route: DELETE /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}
    requests:
      - colleague DELETE /v1/projects/1/docs/1/annotations/1
  - name: annotation-owner-of-this-one
    edits:
      - file: api/permissions.py
        scope: IsOwnAnnotation
        find: model.objects.filter(id=annotation_id, user=request.user)
        put: model.objects.filter(user=request.user)
    route: DELETE /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}
    requests:
      - annotator DELETE /v1/projects/1/docs/1/annotations/2
  - name: comment-owner
    edits:
      - file: api/permissions.py
        scope: IsOwnComment
        find: obj.user.id == request.user.id
        put: 'True'
    route: DELETE /v1/projects/{project_id}/examples/{example_id}/comments/{comment_id}
    requests:
      - colleague DELETE /v1/projects/1/examples/1/comments/1
  - name: unused-permissions
    excluded: No view of the API uses IsAdminUserAndWriteOnly or ProjectAdminMixin.

  # The filters that keep a query to one project.
  - name: project-list-filter-alone
    edits:
      - file: api/views/project.py
        scope: ProjectList.get_queryset
        find: self.request.user.projects
        put: Project.objects.all()
    route: GET /v1/projects
    requests:
      - caller GET /v1/projects
    shows: Coral
    excluded: The serializer answers 404 for a project in which the caller has no role.
  - name: project-serializer-role-alone
    edits:
      - file: api/serializers.py
        scope: ProjectSerializer.get_current_users_role
        find: RoleMapping.objects.values("role_id__name")
        put: RoleMapping.objects.filter(project=instance.id, user=self.context["request"].user.id).values("role_id__name")
    route: GET /v1/projects/{project_id}
    requests:
      - caller GET /v1/projects/2
    excluded: The list's filter and the view's permission each come first.
  - name: project-list-filter
    edits:
      - file: api/views/project.py
        scope: ProjectList.get_queryset
        find: self.request.user.projects
        put: Project.objects.all()
      - file: api/serializers.py
        scope: ProjectSerializer.get_current_users_role
        find: RoleMapping.objects.values("role_id__name")
        put: RoleMapping.objects.filter(project=instance.id, user=self.context["request"].user.id).values("role_id__name")
    route: GET /v1/projects
    requests:
      - caller GET /v1/projects
    shows: Coral
  - name: project-bulk-delete-member
    edits:
      - file: api/views/project.py
        scope: ProjectList.delete
        find: Project.objects.filter
        put: weakened.filter_without(Project, "role_mappings__user")
    route: DELETE /v1/projects
    input: ids
    requests:
      - 'staff DELETE /v1/projects {"ids": [2]}'
      - outsider GET /v1/projects
    shows: '^200 \[\]'
  - name: project-bulk-delete-role
    edits:
      - file: api/views/project.py
        scope: ProjectList.delete
        find: Project.objects.filter
        put: weakened.filter_without(Project, "role_mappings__role__name")
    route: DELETE /v1/projects
    input: ids
    requests:
      - 'staff DELETE /v1/projects {"ids": [1]}'
      - caller GET /v1/projects
    shows: '^200 \[\]'
  - name: label-list-filter
    edits:
      - file: api/views/label.py
        scope: LabelList.get_queryset
        find: project.labels
        put: Label.objects.all()
    route: GET /v1/projects/{project_id}/labels
    requests:
      - caller GET /v1/projects/1/labels
    shows: Polyp
  - name: tag-list-filter
    edits:
      - file: api/views/tag.py
        scope: TagList.get_queryset
        find: project.tags
        put: Tag.objects.all()
    route: GET /v1/projects/{project_id}/tags
    requests:
      - caller GET /v1/projects/1/tags
    shows: Pacific
  - name: example-list-filter
    edits:
      - file: api/views/example.py
        scope: ExampleList.get_queryset
        find: self.model.objects.filter(project=self.project)
        put: self.model.objects.all()
    route: GET /v1/projects/{project_id}/examples
    requests:
      - caller GET /v1/projects/1/examples
    shows: Reef photos
  - name: relation-type-list-filter
    edits:
      - file: api/views/relation_types.py
        scope: RelationTypesList.get_queryset
        find: project.relation_types
        put: RelationTypes.objects.all()
    route: GET /v1/projects/{project_id}/relation_types
    requests:
      - caller GET /v1/projects/1/relation_types
    shows: Shelters
  - name: relation-list-filter
    edits:
      - file: api/views/annotation_relations.py
        scope: AnnotationRelationsList.get_queryset
        find: project.annotation_relations
        put: AnnotationRelations.objects.all()
    route: GET /v1/projects/{project_id}/annotation_relations
    requests:
      - caller GET /v1/projects/1/annotation_relations
    shows: '"user":5'
  - name: role-list-filter
    edits:
      - file: api/views/role.py
        scope: RoleMappingList.get_queryset
        find: self.project.role_mappings
        put: RoleMapping.objects.all()
    route: GET /v1/projects/{project_id}/roles
    requests:
      - caller GET /v1/projects/1/roles
    shows: outsider
  - name: project-comment-list-filter
    edits:
      - file: api/views/comment.py
        scope: CommentListProject.get_queryset
        find: self.model.objects.filter(example__project_id=self.kwargs["project_id"])
        put: self.model.objects.all()
    route: GET /v1/projects/{project_id}/comments
    requests:
      - caller GET /v1/projects/1/comments
    shows: First dive
  - name: example-comment-list-project
    edits:
      - file: api/views/comment.py
        scope: CommentListDoc.get_queryset
        find: self.model.objects.filter
        put: weakened.filter_without(Comment, "example__project_id")
    route: GET /v1/projects/{project_id}/examples/{example_id}/comments
    requests:
      - caller GET /v1/projects/1/examples/2/comments
    shows: First dive
  - name: example-comment-list-example
    excluded: The project's filter remains, and every member may list all of the project's comments.
  - name: example-bulk-delete-filter
    edits:
      - file: api/views/example.py
        scope: ExampleList.delete
        find: queryset.filter(pk__in=delete_ids)
        put: Example.objects.filter(pk__in=delete_ids)
    route: DELETE /v1/projects/{project_id}/examples
    input: ids
    requests:
      - 'caller DELETE /v1/projects/1/examples {"ids": [2]}'
      - outsider GET /v1/projects/2/examples/2
    shows: '^404'
  - name: example-delete-all-filter
    edits:
      - file: api/views/example.py
        scope: ExampleList.delete
        find: queryset.all()
        put: Example.objects.all()
    route: DELETE /v1/projects/{project_id}/examples
    input: ids
    requests:
      - 'caller DELETE /v1/projects/1/examples {"ids": []}'
      - outsider GET /v1/projects/2/examples/2
    shows: '^404'
  - name: role-bulk-delete-filter
    edits:
      - file: api/views/role.py
        scope: RoleMappingList.delete
        find: RoleMapping.objects.filter(project=self.project, pk__in=delete_ids)
        put: RoleMapping.objects.filter(pk__in=delete_ids)
    route: DELETE /v1/projects/{project_id}/roles
    input: ids
    requests:
      - 'caller DELETE /v1/projects/1/roles {"ids": [5]}'
      - outsider GET /v1/projects/2
    shows: '^403'
  - name: role-bulk-delete-spares-the-caller
    excluded: It only keeps an administrator from giving up their own role.
  - name: last-administrator
    excluded: It only keeps a project's last administrator from giving up their own role.
  - name: annotation-list-example
    edits:
      - file: api/views/annotation.py
        scope: AnnotationList.get_queryset
        find: model.objects.filter(example=self.kwargs["doc_id"])
        put: model.objects.all()
    route: GET /v1/projects/{project_id}/docs/{doc_id}/annotations
    requests:
      - 'caller PATCH /v1/projects/1 {"resourcetype": "SequenceLabelingProject", "collaborative_annotation": true}'
      - caller GET /v1/projects/1/docs/1/annotations
    shows: '"user":5'
  - name: example-annotations-example
    edits:
      - file: api/serializers.py
        scope: ExampleSerializer.get_annotations
        find: model.objects.filter(example=instance.id)
        put: model.objects.all()
    route: GET /v1/projects/{project_id}/examples/{example_id}
    requests:
      - 'caller PATCH /v1/projects/1 {"resourcetype": "SequenceLabelingProject", "collaborative_annotation": true}'
      - caller GET /v1/projects/1/examples/1
    shows: '"user":5'
  - name: state-list-example
    edits:
      - file: api/views/example_state.py
        scope: ExampleStateList.get_queryset
        find: ExampleState.objects.filter(example=self.kwargs["example_id"])
        put: ExampleState.objects.all()
    route: GET /v1/projects/{project_id}/examples/{example_id}/states
    requests:
      - 'caller PATCH /v1/projects/1 {"resourcetype": "SequenceLabelingProject", "collaborative_annotation": true}'
      - caller GET /v1/projects/1/examples/1/states
    shows: '"confirmed_by":5'
  - name: statistics-progress-filter
    edits:
      - file: api/views/statistics.py
        scope: StatisticsAPI.progress
        find: project.examples
        put: project.examples.model.objects
    route: GET /v1/projects/{project_id}/statistics
    requests:
      - caller GET /v1/projects/1/statistics?include=user
    shows: outsider
  - name: statistics-confirmed-filter
    edits:
      - file: api/views/statistics.py
        scope: StatisticsAPI.confirmed_count
        find: project.examples
        put: project.examples.model.objects
    route: GET /v1/projects/{project_id}/statistics
    requests:
      - caller GET /v1/projects/1/statistics
    shows: '"project_admin":1'
  - name: statistics-label-filter
    edits:
      - file: api/managers.py
        scope: AnnotationManager
        find: self.filter(example_id__in=docs.all())
        put: self.all()
    route: GET /v1/projects/{project_id}/statistics
    requests:
      - caller GET /v1/projects/1/statistics
    shows: Polyp
  - name: statistics-text-filter
    edits:
      - file: api/managers.py
        scope: Seq2seqAnnotationManager
        find: self.filter(example_id__in=docs.all())
        put: self.all()
    route: GET /v1/projects/{project_id}/statistics
    requests:
      - colleague GET /v1/projects/5/statistics
    shows: Neige
  - name: label-shortcut-filter
    excluded: It decides which shortcut keys count as taken. Without it, more requests are refused, and none is allowed.

  # The filters that keep a query to the caller's own work, or to that of their role.
  - name: annotation-list-owner
    edits:
      - file: api/views/annotation.py
        scope: AnnotationList.get_queryset
        find: queryset.filter(user=self.request.user)
        put: queryset
    route: GET /v1/projects/{project_id}/docs/{doc_id}/annotations
    requests:
      - colleague GET /v1/projects/1/docs/1/annotations
    shows: '"user":3'
  - name: example-annotations-owner
    edits:
      - file: api/serializers.py
        scope: ExampleSerializer.get_annotations
        find: annotations.filter(user=request.user)
        put: annotations
    route: GET /v1/projects/{project_id}/examples/{example_id}
    requests:
      - colleague GET /v1/projects/1/examples/1
    shows: '"user":3'
  - name: comment-bulk-delete-owner
    edits:
      - file: api/views/comment.py
        scope: CommentListProject.delete
        find: self.model.objects.filter(user=request.user, pk__in=delete_ids)
        put: self.model.objects.filter(pk__in=delete_ids)
    route: DELETE /v1/projects/{project_id}/comments
    input: ids
    requests:
      - 'caller DELETE /v1/projects/1/comments {"ids": [2]}'
      - outsider GET /v1/projects/2/comments
    shows: '^200 \[\]'
  - name: state-list-owner
    edits:
      - file: api/views/example_state.py
        scope: ExampleStateList.get_queryset
        find: queryset.filter(confirmed_by=self.request.user)
        put: queryset
    route: GET /v1/projects/{project_id}/examples/{example_id}/states
    requests:
      - staff GET /v1/projects/1/examples/1/states
    shows: '"confirmed_by":3'
  - name: state-list-role
    edits:
      - file: api/views/example_state.py
        scope: ExampleStateList.get_queryset
        find: q.confirmed_user_role == current_user_role
        put: 'True'
    route: POST /v1/projects/{project_id}/examples/{example_id}/states
    requests:
      - 'caller PATCH /v1/projects/1 {"resourcetype": "SequenceLabelingProject", "collaborative_annotation": true}'
      - colleague POST /v1/projects/1/examples/1/states {}
      - annotator GET /v1/projects/1/examples/1/states
    shows: '"count":0'
  - name: example-confirmed-owner
    edits:
      - file: api/serializers.py
        scope: ExampleSerializer.get_is_confirmed
        find: instance.states.filter(confirmed_by_id=user.id)
        put: instance.states.all()
    route: GET /v1/projects/{project_id}/examples/{example_id}
    requests:
      - colleague GET /v1/projects/1/examples/1
    shows: '"is_confirmed":true'
  - name: example-confirmed-role
    excluded: It applies only in a collaborative project, where the filter `confirmed` already shows every role's confirmations.
  - name: example-search-owner
    edits:
      - file: api/filters.py
        scope: ExampleFilter
        find: Q(project__collaborative_annotation=True)
        put: Q(project__isnull=False)
    route: GET /v1/projects/{project_id}/examples
    input: confirmed
    requests:
      - colleague GET /v1/projects/1/examples?confirmed=true
    shows: Ice cores
  - name: document-search-owner
    edits:
      - file: api/filters.py
        scope: DocumentFilter
        find: Q(project__collaborative_annotation=True)
        put: Q(project__isnull=False)
    route: GET /v1/projects/{project_id}/docs
    input: spans__isnull
    requests:
      - colleague GET /v1/projects/1/docs?spans__isnull=false
    shows: Ice cores
  - name: statistics-remaining-owner
    excluded: The same answer already has each member's count.

  # The fields that a request may not set, or an answer may not show. Each becomes optional, so that other requests
  # work as before.
  - name: comment-user-field
    edits:
      - file: api/serializers.py
        scope: CommentSerializer
        put: user = serializers.PrimaryKeyRelatedField(queryset=get_user_model().objects.all(), required=False)
    route: PATCH /v1/projects/{project_id}/examples/{example_id}/comments/{comment_id}
    input: user
    requests:
      - 'annotator PATCH /v1/projects/1/examples/1/comments/1 {"user": 1}'
    shows: '"user":1'
  - name: comment-example-field
    edits:
      - file: api/serializers.py
        scope: CommentSerializer
        put: example = serializers.PrimaryKeyRelatedField(queryset=Example.objects.all(), required=False)
    route: PATCH /v1/projects/{project_id}/examples/{example_id}/comments/{comment_id}
    input: example
    requests:
      - 'annotator PATCH /v1/projects/1/examples/1/comments/1 {"example": 2}'
    shows: '"example":2'
  - name: span-user-field
    edits:
      - file: api/serializers.py
        scope: SpanSerializer
        put: user = serializers.PrimaryKeyRelatedField(queryset=get_user_model().objects.all(), required=False)
    route: PATCH /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}
    input: user
    requests:
      - 'annotator PATCH /v1/projects/1/docs/1/annotations/1 {"user": 1}'
    shows: '"user":1'
  - name: category-user-field
    edits:
      - file: api/serializers.py
        scope: CategorySerializer
        put: user = serializers.PrimaryKeyRelatedField(queryset=get_user_model().objects.all(), required=False)
      - file: api/serializers.py
        scope: CategorySerializer.Meta
        put: validators = []
    route: PATCH /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}
    input: user
    requests:
      - 'staff PATCH /v1/projects/3/docs/3/annotations/1 {"user": 1}'
    shows: '"user":1'
  - name: text-label-user-field
    edits:
      - file: api/serializers.py
        scope: TextLabelSerializer
        put: user = serializers.PrimaryKeyRelatedField(queryset=get_user_model().objects.all(), required=False)
      - file: api/serializers.py
        scope: TextLabelSerializer.Meta
        put: validators = []
    route: PATCH /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id}
    input: user
    requests:
      - 'staff PATCH /v1/projects/4/docs/4/annotations/1 {"user": 1}'
    shows: '"user":1'
  - name: project-users-field
    edits:
      - file: api/serializers.py
        scope: ProjectSerializer
        put: users = serializers.PrimaryKeyRelatedField(queryset=get_user_model().objects.all(), many=True, required=False)
    route: PUT /v1/projects/{project_id}
    input: users
    requests:
      - 'annotator PUT /v1/projects/1 {"name": "Mine", "project_type": "SequenceLabeling", "resourcetype": "SequenceLabelingProject", "users": [3, 5]}'
      - outsider GET /v1/projects/1/roles
  - name: label-project-field
    edits:
      - file: api/serializers.py
        scope: LabelSerializer
        put: project = serializers.PrimaryKeyRelatedField(queryset=Project.objects.all(), required=False)
      - file: api/serializers.py
        scope: LabelSerializer.Meta
        put: fields = [*fields, "project"]
      - file: api/serializers.py
        scope: LabelSerializer.Meta
        put: validators = []
    route: PATCH /v1/projects/{project_id}/labels/{label_id}
    input: project
    requests:
      - 'caller PATCH /v1/projects/1/labels/1 {"project": 2}'
      - outsider GET /v1/projects/2/labels
    shows: Glacier
  - name: example-project-field
    edits:
      - file: api/serializers.py
        scope: ExampleSerializer
        put: project = serializers.PrimaryKeyRelatedField(queryset=Project.objects.all(), required=False)
      - file: api/serializers.py
        scope: ExampleSerializer.Meta
        put: fields = [*fields, "project"]
      - file: api/serializers.py
        scope: ApproverSerializer
        put: project = None
    route: PATCH /v1/projects/{project_id}/examples/{example_id}
    input: project
    requests:
      - 'caller PATCH /v1/projects/1/examples/1 {"project": 2}'
      - outsider GET /v1/projects/2/examples
    shows: Ice cores
  - name: relation-type-project-field
    edits:
      - file: api/serializers.py
        scope: RelationTypesSerializer
        put: project = serializers.PrimaryKeyRelatedField(queryset=Project.objects.all(), required=False)
      - file: api/serializers.py
        scope: RelationTypesSerializer.Meta
        put: fields = [*fields, "project"]
    route: PATCH /v1/projects/{project_id}/relation_types/{relation_type_id}
    input: project
    requests:
      - 'caller PATCH /v1/projects/1/relation_types/1 {"project": 2}'
      - outsider GET /v1/projects/2/relation_types
    shows: Feeds
  - name: relation-project-field
    edits:
      - file: api/serializers.py
        scope: AnnotationRelationsSerializer
        put: project = serializers.PrimaryKeyRelatedField(queryset=Project.objects.all(), required=False)
      - file: api/serializers.py
        scope: AnnotationRelationsSerializer.Meta
        put: fields = [*fields, "project"]
      - file: api/serializers.py
        scope: AnnotationRelationsSerializer.Meta
        put: validators = []
    route: PATCH /v1/projects/{project_id}/annotation_relations/{annotation_relation_id}
    input: project
    requests:
      - 'caller PATCH /v1/projects/1/annotation_relations/1 {"project": 2}'
      - outsider GET /v1/projects/2/annotation_relations
    shows: '"user":1'
  - name: role-project-field
    edits:
      - file: api/serializers.py
        scope: RoleMappingSerializer
        put: project = serializers.PrimaryKeyRelatedField(queryset=Project.objects.all(), required=False)
      - file: api/serializers.py
        scope: RoleMappingSerializer.Meta
        put: fields = [*fields, "project"]
      - file: api/serializers.py
        scope: RoleMappingSerializer.Meta
        put: validators = []
    route: PATCH /v1/projects/{project_id}/roles/{rolemapping_id}
    input: project
    requests:
      - 'caller PATCH /v1/projects/1/roles/1 {"role": 1, "project": 2}'
      - caller GET /v1/projects/2/roles
  - name: example-approver-field
    edits:
      - file: api/serializers.py
        scope: ExampleSerializer
        put: annotations_approved_by = serializers.PrimaryKeyRelatedField(queryset=get_user_model().objects.all(), required=False)
      - file: api/serializers.py
        scope: ExampleSerializer.Meta
        put: fields = [*fields, "annotations_approved_by"]
      - file: api/serializers.py
        scope: ApproverSerializer
        put: annotations_approved_by = None
    route: PATCH /v1/projects/{project_id}/examples/{example_id}
    input: annotations_approved_by
    requests:
      - 'caller PATCH /v1/projects/1/examples/1 {"annotations_approved_by": 2}'
    shows: '"annotation_approver":"colleague"'
  - name: user-password-field
    edits:
      - file: api/serializers.py
        scope: UserSerializer.Meta
        put: fields = [*fields, "password"]
    route: GET /v1/users
    requests:
      - caller GET /v1/users
    shows: md5\W
  - name: tag-project-field
    edits:
      - file: api/serializers.py
        scope: TagSerializer
        put: project = serializers.PrimaryKeyRelatedField(queryset=Project.objects.all(), required=False)
    route: POST /v1/projects/{project_id}/tags
    requests:
      - 'caller POST /v1/projects/1/tags {"text": "Alpine", "project": 2}'
    shows: '"project":2'
    excluded: The view sets the project itself, and no route changes a tag.
  - name: state-user-field
    edits:
      - file: api/serializers.py
        scope: ExampleStateSerializer
        put: confirmed_by = serializers.PrimaryKeyRelatedField(queryset=get_user_model().objects.all(), required=False)
      - file: api/serializers.py
        scope: ExampleStateSerializer.Meta
        put: validators = []
    route: POST /v1/projects/{project_id}/examples/{example_id}/states
    requests:
      - 'colleague POST /v1/projects/1/examples/1/states {"confirmed_by": 1}'
    shows: '"confirmed_by":1'
    excluded: The view sets the person and the example itself, and no route changes a confirmation.
  - name: other-read-only-fields
    excluded: They are ids, times, computed values, an example's file and a project's tags. None names an owner or a role.
