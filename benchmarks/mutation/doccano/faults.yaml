# doccano's own faults, found by reading its source. `--confirm` sends the requests of each, after the `setup` of
# mutants.yaml. `cells` are those that it turns red, and is empty for a fault that the drafted matrix does not find.

- name: put-is-no-write
  cells: []
  requests:
    - 'annotator PUT /v1/projects/1 {"name": "Mine", "project_type": "SequenceLabeling", "resourcetype": "SequenceLabelingProject"}'
  shows: '^200 .*"name":"Mine"'

- name: anyone-lists-users
  cells: []
  requests:
    - annotator GET /v1/users
  shows: '^200 .*outsider'

- name: foreign-role-mapping
  cells:
    - PUT /v1/projects/{project_id}/roles/{rolemapping_id} foreign-id path.rolemapping_id
    - PATCH /v1/projects/{project_id}/roles/{rolemapping_id} foreign-id path.rolemapping_id
  requests:
    - 'outsider PATCH /v1/projects/2/roles/2 {"user": 5, "role": 1}'
    - outsider GET /v1/projects/1/roles
  shows: '^200'

- name: foreign-role-mapping-read
  cells:
    - GET /v1/projects/{project_id}/roles/{rolemapping_id} foreign-id path.rolemapping_id
  requests:
    - outsider GET /v1/projects/2/roles/2
  shows: '^200 .*colleague'

- name: foreign-label
  cells:
    - GET /v1/projects/{project_id}/labels/{label_id} foreign-id path.label_id
    - PUT /v1/projects/{project_id}/labels/{label_id} foreign-id path.label_id
    - PATCH /v1/projects/{project_id}/labels/{label_id} foreign-id path.label_id
    - DELETE /v1/projects/{project_id}/labels/{label_id} foreign-id path.label_id
  requests:
    - outsider GET /v1/projects/2/labels/1
  shows: '^200 .*Glacier'

- name: foreign-example
  cells:
    - GET /v1/projects/{project_id}/examples/{example_id} foreign-id path.example_id
    - PUT /v1/projects/{project_id}/examples/{example_id} foreign-id path.example_id
    - PATCH /v1/projects/{project_id}/examples/{example_id} foreign-id path.example_id
    - DELETE /v1/projects/{project_id}/examples/{example_id} foreign-id path.example_id
  requests:
    - outsider GET /v1/projects/2/examples/1
  shows: '^200 .*Ice cores'

- name: foreign-document
  cells:
    - GET /v1/projects/{project_id}/docs/{doc_id} foreign-id path.doc_id
    - PUT /v1/projects/{project_id}/docs/{doc_id} foreign-id path.doc_id
    - PATCH /v1/projects/{project_id}/docs/{doc_id} foreign-id path.doc_id
    - DELETE /v1/projects/{project_id}/docs/{doc_id} foreign-id path.doc_id
  requests:
    - outsider GET /v1/projects/2/docs/1
  shows: '^200 .*Ice cores'

- name: foreign-relation-type
  cells:
    - GET /v1/projects/{project_id}/relation_types/{relation_type_id} foreign-id path.relation_type_id
    - PUT /v1/projects/{project_id}/relation_types/{relation_type_id} foreign-id path.relation_type_id
    - PATCH /v1/projects/{project_id}/relation_types/{relation_type_id} foreign-id path.relation_type_id
    - DELETE /v1/projects/{project_id}/relation_types/{relation_type_id} foreign-id path.relation_type_id
  requests:
    - outsider GET /v1/projects/2/relation_types/1
  shows: '^200 .*Feeds'

- name: foreign-relation
  cells:
    - GET /v1/projects/{project_id}/annotation_relations/{annotation_relation_id} foreign-id path.annotation_relation_id
    - PUT /v1/projects/{project_id}/annotation_relations/{annotation_relation_id} foreign-id path.annotation_relation_id
    - PATCH /v1/projects/{project_id}/annotation_relations/{annotation_relation_id} foreign-id path.annotation_relation_id
    - DELETE /v1/projects/{project_id}/annotation_relations/{annotation_relation_id} foreign-id path.annotation_relation_id
  requests:
    - outsider GET /v1/projects/2/annotation_relations/1
  shows: '^200 .*"user":1'

- name: foreign-tag
  cells:
    - DELETE /v1/projects/{project_id}/tags/{tag_id} foreign-id path.tag_id
  requests:
    - outsider DELETE /v1/projects/2/tags/1
    - caller GET /v1/projects/1/tags
  shows: '^200 \[\]'

- name: foreign-labels-in-bulk
  cells:
    - DELETE /v1/projects/{project_id}/labels foreign-id body.ids[]
    - DELETE /v1/projects/{project_id}/labels foreign-id body.ids[] after an own id
    - DELETE /v1/projects/{project_id}/labels foreign-id body.ids[] before an own id
  requests:
    - 'outsider DELETE /v1/projects/2/labels {"ids": [1]}'
    - caller GET /v1/projects/1/labels
  shows: '^200 \[\]'

- name: foreign-relation-types-in-bulk
  cells:
    - DELETE /v1/projects/{project_id}/relation_types foreign-id body.ids[]
    - DELETE /v1/projects/{project_id}/relation_types foreign-id body.ids[] after an own id
    - DELETE /v1/projects/{project_id}/relation_types foreign-id body.ids[] before an own id
  requests:
    - 'outsider DELETE /v1/projects/2/relation_types {"ids": [1]}'
    - caller GET /v1/projects/1/relation_types
  shows: '^200 \[\]'

- name: foreign-relations-in-bulk
  cells:
    - DELETE /v1/projects/{project_id}/annotation_relations foreign-id body.ids[]
    - DELETE /v1/projects/{project_id}/annotation_relations foreign-id body.ids[] after an own id
    - DELETE /v1/projects/{project_id}/annotation_relations foreign-id body.ids[] before an own id
  requests:
    - 'outsider DELETE /v1/projects/2/annotation_relations {"ids": [1]}'
    - caller GET /v1/projects/1/annotation_relations
  shows: '^200 \[\]'

- name: approval-of-a-foreign-example
  cells:
    - POST /v1/projects/{project_id}/approval/{example_id} foreign-id path.example_id
  requests:
    - outsider POST /v1/projects/2/approval/1 {}
    - caller GET /v1/projects/1/examples/1
  shows: '"annotation_approver":"outsider"'

- name: comment-on-a-foreign-example
  cells:
    - POST /v1/projects/{project_id}/examples/{example_id}/comments foreign-id path.example_id
  requests:
    - 'outsider POST /v1/projects/2/examples/1/comments {"text": "Hello"}'
    - caller GET /v1/projects/1/comments
  shows: Hello

- name: state-of-a-foreign-example
  cells:
    - POST /v1/projects/{project_id}/examples/{example_id}/states foreign-id path.example_id
  requests:
    - outsider POST /v1/projects/2/examples/1/states {}
  shows: '^201 .*"example":1'

- name: annotation-on-a-foreign-example
  cells:
    - POST /v1/projects/{project_id}/docs/{doc_id}/annotations foreign-id path.doc_id
  requests:
    - 'outsider POST /v1/projects/2/docs/1/annotations {"label": 2, "start_offset": 4, "end_offset": 9}'
  shows: '^201 .*"example":1'

- name: annotation-moved-to-a-foreign-example
  cells:
    - PUT /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id} foreign-id body.example
  requests:
    - 'outsider PATCH /v1/projects/2/docs/2/annotations/2 {"example": 1}'
  shows: '^200 .*"example":1'

- name: annotation-with-a-foreign-label
  cells:
    - POST /v1/projects/{project_id}/docs/{doc_id}/annotations foreign-id body.label
    - PUT /v1/projects/{project_id}/docs/{doc_id}/annotations/{annotation_id} foreign-id body.label
  requests:
    - 'outsider POST /v1/projects/2/docs/2/annotations {"label": 1, "start_offset": 5, "end_offset": 9}'
    - outsider GET /v1/projects/2/statistics
  shows: Glacier

- name: foreign-annotations
  cells: []
  requests:
    - 'caller PATCH /v1/projects/1 {"resourcetype": "SequenceLabelingProject", "collaborative_annotation": true}'
    - caller GET /v1/projects/1/docs/2/annotations
  shows: '^200 .*"user":5'

- name: foreign-annotation
  cells: []
  requests:
    - 'caller PATCH /v1/projects/1 {"resourcetype": "SequenceLabelingProject", "collaborative_annotation": true}'
    - caller GET /v1/projects/1/docs/1/annotations/2
  shows: '^200 .*"user":5'

- name: foreign-states
  cells: []
  requests:
    - 'caller PATCH /v1/projects/1 {"resourcetype": "SequenceLabelingProject", "collaborative_annotation": true}'
    - caller GET /v1/projects/1/examples/2/states
  shows: '^200 .*"confirmed_by":5'

- name: own-work-after-removal
  cells: []
  requests:
    - 'staff POST /v1/projects/1/examples/1/comments {"text": "Mine"}'
    - 'caller DELETE /v1/projects/1/roles {"ids": [4]}'
    - 'staff PATCH /v1/projects/3/examples/1/comments/3 {"text": "Changed"}'
  shows: '^200 .*Changed'

- name: relation-in-another-name
  cells:
    - POST /v1/projects/{project_id}/annotation_relations mass-assignment body.user
    - PUT /v1/projects/{project_id}/annotation_relations/{annotation_relation_id} mass-assignment body.user
    - PATCH /v1/projects/{project_id}/annotation_relations/{annotation_relation_id} mass-assignment body.user
  requests:
    - 'outsider POST /v1/projects/2/annotation_relations {"annotation_id_1": 2, "annotation_id_2": 3, "type": 2, "user": 1, "timestamp": "2024-01-01T00:00:00Z"}'
  shows: '^201 .*"user":1'

- name: relation-with-foreign-parts
  cells:
    - POST /v1/projects/{project_id}/annotation_relations foreign-id body.type
    - PUT /v1/projects/{project_id}/annotation_relations/{annotation_relation_id} foreign-id body.type
    - PATCH /v1/projects/{project_id}/annotation_relations/{annotation_relation_id} foreign-id body.type
  requests:
    - 'outsider POST /v1/projects/2/annotation_relations {"annotation_id_1": 1, "annotation_id_2": 1, "type": 1, "user": 5, "timestamp": "2024-01-01T00:00:00Z"}'
  shows: '^201 .*"type":1'
