# Every authorization check behind the routes for projects, their guests, datasets, workflows and a workflow's steps:
# those in project.py, sharing.py, dataset.py, workflow.py and workflowtask.py of fractal_server/app/routes/api/v2/, and
# in the functions of _aux_functions.py and _aux_functions_sharing.py that they call. Where a route asks for the right
# to read, its mutant asks for nothing. Where it asks for the right to write, its mutant asks for the right to read.
# The routes for images, tasks, importing a workflow and the account, the schemas and the sign-in are outside the scope.
#
# The caller owns project 1, with dataset 1, workflow 1 and step 1. Its guests are the executor (rwx), the colleague (rw)
# and the viewer (r), and the invitee has not yet accepted. The outsider owns project 2, and each object numbered 2.

app: product:create_app()

setup:
  - 'caller POST /api/v2/task/?private=true {"name": "Count nuclei", "command_non_parallel": "count"}'
  - 'outsider POST /api/v2/task/?private=true {"name": "Trace axons", "command_non_parallel": "trace"}'
  - 'caller POST /api/v2/project/1/dataset/ {"name": "Plate seven"}'
  - 'outsider POST /api/v2/project/2/dataset/ {"name": "Larvae"}'
  - 'caller POST /api/v2/project/1/workflow/ {"name": "Segmentation"}'
  - 'outsider POST /api/v2/project/2/workflow/ {"name": "Registration"}'
  - 'caller POST /api/v2/project/1/workflow/1/wftask/?task_id=1 {}'
  - 'outsider POST /api/v2/project/2/workflow/2/wftask/?task_id=2 {}'

mutants:
  # The functions that the routes share.
  - name: project-needs-a-link
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_project_check_access
        find: link_user_project is None
        put: 'False'
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_project_check_access
        find: not link_user_project.is_verified
        put: link_user_project and not link_user_project.is_verified
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_project_check_access
        find: required_permissions not in link_user_project.permissions
        put: link_user_project and required_permissions not in link_user_project.permissions
    route: GET /api/v2/project/{project_id}/
    requests:
      - outsider GET /api/v2/project/1/
    shows: Organoid screen
  - name: project-needs-acceptance
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_project_check_access
        find: not link_user_project.is_verified
        put: 'False'
    route: GET /api/v2/project/{project_id}/
    requests:
      - invitee GET /api/v2/project/1/
    shows: Organoid screen
  - name: project-needs-the-permission
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_project_check_access
        find: required_permissions not in link_user_project.permissions
        put: 'False'
    route: PATCH /api/v2/project/{project_id}/
    requests:
      - 'viewer PATCH /api/v2/project/1/ {"name": "Changed"}'
  - name: dataset-needs-project-access
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_dataset_check_access
        find: _get_project_check_access
        put: weakened.project
    route: GET /api/v2/project/{project_id}/dataset/{dataset_id}/
    requests:
      - outsider GET /api/v2/project/1/dataset/1/
    shows: Plate seven
  - name: dataset-is-in-the-project
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_dataset_check_access
        find: DatasetV2.project_id == project_id
        put: 'True'
    route: GET /api/v2/project/{project_id}/dataset/{dataset_id}/
    requests:
      - caller GET /api/v2/project/1/dataset/2/
    shows: Larvae
  - name: workflow-needs-project-access
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_workflow_check_access
        find: _get_project_check_access
        put: weakened.project
    route: GET /api/v2/project/{project_id}/workflow/{workflow_id}/
    requests:
      - outsider GET /api/v2/project/1/workflow/1/
    shows: Segmentation
  - name: workflow-is-in-the-project
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_workflow_check_access
        find: WorkflowV2.project_id == project_id
        put: 'True'
    route: GET /api/v2/project/{project_id}/workflow/{workflow_id}/
    requests:
      - caller GET /api/v2/project/1/workflow/2/
    shows: Registration
  - name: step-needs-workflow-access
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_workflow_task_check_access
        find: _get_workflow_check_access
        put: weakened.workflow
    route: GET /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/{workflow_task_id}/
    requests:
      - outsider GET /api/v2/project/1/workflow/1/wftask/1/
    shows: Count nuclei
  - name: step-is-in-the-workflow
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions.py
        scope: _get_workflow_task_check_access
        find: WorkflowTaskV2.workflow_id == workflow_id
        put: 'True'
    route: GET /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/{workflow_task_id}/
    requests:
      - caller GET /api/v2/project/1/workflow/1/wftask/2/
    shows: Trace axons
  - name: owner-is-no-guest
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions_sharing.py
        scope: raise_403_if_not_owner
        find: LinkUserProjectV2.is_owner.is_(True)
        put: 'True'
    route: GET /api/v2/project/{project_id}/guest/
    requests:
      - viewer GET /api/v2/project/1/guest/
    shows: colleague@
  - name: owner-of-this-project
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions_sharing.py
        scope: raise_403_if_not_owner
        find: LinkUserProjectV2.project_id == project_id
        put: 'True'
      - file: fractal_server/app/routes/api/v2/_aux_functions_sharing.py
        scope: raise_403_if_not_owner
        find: res.scalars().one_or_none()
        put: res.scalars().first()
    route: GET /api/v2/project/{project_id}/guest/
    requests:
      - outsider GET /api/v2/project/1/guest/
    shows: colleague@
  - name: owner-is-the-sender
    edits:
      - file: fractal_server/app/routes/api/v2/_aux_functions_sharing.py
        scope: raise_403_if_not_owner
        find: LinkUserProjectV2.user_id == user_id
        put: 'True'
    route: GET /api/v2/project/{project_id}/guest/
    requests:
      - outsider GET /api/v2/project/1/guest/
    shows: colleague@

  # Projects.
  - name: project-list-person
    edits:
      - file: fractal_server/app/routes/api/v2/project.py
        scope: get_list_project
        find: LinkUserProjectV2.user_id == user.id
        put: 'True'
    route: GET /api/v2/project/
    requests:
      - caller GET /api/v2/project/
    shows: Zebrafish atlas
  - name: project-list-acceptance
    edits:
      - file: fractal_server/app/routes/api/v2/project.py
        scope: get_list_project
        find: LinkUserProjectV2.is_verified.is_(True)
        put: 'True'
    route: GET /api/v2/project/
    requests:
      - invitee GET /api/v2/project/?is_owner=false
    shows: Organoid screen
  - name: project-read
    edits:
      - file: fractal_server/app/routes/api/v2/project.py
        scope: read_project
        find: _get_project_check_access
        put: weakened.project
    route: GET /api/v2/project/{project_id}/
    requests:
      - outsider GET /api/v2/project/1/
    shows: Organoid screen
  - name: project-update
    edits:
      - file: fractal_server/app/routes/api/v2/project.py
        scope: update_project
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: PATCH /api/v2/project/{project_id}/
    requests:
      - 'viewer PATCH /api/v2/project/1/ {"name": "Changed"}'
  - name: project-delete-owner
    edits:
      - file: fractal_server/app/routes/api/v2/project.py
        scope: delete_project
        find: not link_user_project.is_owner
        put: 'False'
    route: DELETE /api/v2/project/{project_id}/
    requests:
      - executor DELETE /api/v2/project/1/
  - name: project-delete-permission
    excluded: The next check lets only the owner through, and an owner has every permission.
    edits:
      - file: fractal_server/app/routes/api/v2/project.py
        scope: delete_project
        find: ProjectPermissions.EXECUTE
        put: ProjectPermissions.READ
    requests:
      - viewer DELETE /api/v2/project/1/

  # Guests and invitations.
  - name: guest-list-owner
    edits:
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: get_project_guests
        find: raise_403_if_not_owner
        put: weakened.anyone
    route: GET /api/v2/project/{project_id}/guest/
    requests:
      - outsider GET /api/v2/project/1/guest/
    shows: colleague@
  - name: guest-list-project
    edits:
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: get_project_guests
        find: LinkUserProjectV2.project_id == project_id
        put: 'True'
    route: GET /api/v2/project/{project_id}/guest/
    requests:
      - outsider GET /api/v2/project/2/guest/
    shows: colleague@
  - name: guest-invite-owner
    edits:
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: invite_guest
        find: raise_403_if_not_owner
        put: weakened.anyone
    route: POST /api/v2/project/{project_id}/guest/
    requests:
      - 'outsider POST /api/v2/project/1/guest/?email=outsider@example.com {"permissions": "rwx"}'
  - name: guest-update-owner
    edits:
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: patch_guest
        find: raise_403_if_not_owner
        put: weakened.anyone
    route: PATCH /api/v2/project/{project_id}/guest/
    requests:
      - 'viewer PATCH /api/v2/project/1/guest/?email=colleague@example.com {"permissions": "rwx"}'
  - name: guest-remove-owner
    edits:
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: revoke_guest_access
        find: raise_403_if_not_owner
        put: weakened.anyone
    route: DELETE /api/v2/project/{project_id}/guest/
    requests:
      - outsider DELETE /api/v2/project/1/guest/?email=viewer@example.com
  - name: invitation-list-person
    edits:
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: get_pending_invitations
        find: LinkUserProjectV2.user_id == user.id
        put: 'True'
    route: GET /api/v2/project/invitation/
    requests:
      - outsider GET /api/v2/project/invitation/
    shows: Organoid screen
  - name: access-person
    edits:
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: get_access_info
        find: LinkUserProjectV2.user_id == user.id
        put: 'True'
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: get_access_info
        find: res.one_or_none()
        put: res.first()
    route: GET /api/v2/project/{project_id}/access/
    requests:
      - outsider GET /api/v2/project/1/access/
    shows: caller@
  - name: access-project
    edits:
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: get_access_info
        find: LinkUserProjectV2.project_id == project_id
        put: 'True'
        occurrence: 2
      - file: fractal_server/app/routes/api/v2/sharing.py
        scope: get_access_info
        find: res.one_or_none()
        put: res.first()
    route: GET /api/v2/project/{project_id}/access/
    requests:
      - outsider GET /api/v2/project/1/access/
    shows: caller@
  - name: access-acceptance
    excluded: The invitee would see the owner's address and their own permissions, which their list of invitations shows.
  - name: accept-only-once
    excluded: Accepting an invitation a second time changes nothing.
  - name: invite-only-once
    excluded: The table's primary key refuses a second link between a person and a project.
  - name: owner-keeps-own-permissions
    excluded: A constraint of the table keeps an owner's permissions at rwx.
  - name: owner-cannot-remove-self
    excluded: The owner would only lose access, to a project that they may delete.
  - name: owner-cannot-leave
    excluded: The owner would only lose access, to a project that they may delete.

  # Datasets.
  - name: dataset-create
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: create_dataset
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: POST /api/v2/project/{project_id}/dataset/
    requests:
      - 'viewer POST /api/v2/project/1/dataset/ {"name": "Changed"}'
  - name: dataset-create-folder
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: create_dataset
        find: dataset.project_dir not in user.project_dirs
        put: 'False'
    route: POST /api/v2/project/{project_id}/dataset/
    input: project_dir
    requests:
      - 'caller POST /api/v2/project/1/dataset/ {"name": "Borrowed", "project_dir": "/data/outsider"}'
  - name: dataset-list
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: read_dataset_list
        find: _get_project_check_access
        put: weakened.project
    route: GET /api/v2/project/{project_id}/dataset/
    requests:
      - outsider GET /api/v2/project/1/dataset/
    shows: Plate seven
  - name: dataset-list-project
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: read_dataset_list
        find: DatasetV2.project_id == project.id
        put: 'True'
    route: GET /api/v2/project/{project_id}/dataset/
    requests:
      - caller GET /api/v2/project/1/dataset/
    shows: Larvae
  - name: dataset-read
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: read_dataset
        find: _get_dataset_check_access
        put: weakened.dataset
    route: GET /api/v2/project/{project_id}/dataset/{dataset_id}/
    requests:
      - outsider GET /api/v2/project/1/dataset/1/
    shows: Plate seven
  - name: dataset-update
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: update_dataset
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: PATCH /api/v2/project/{project_id}/dataset/{dataset_id}/
    requests:
      - 'viewer PATCH /api/v2/project/1/dataset/1/ {"name": "Changed"}'
  - name: dataset-delete
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: delete_dataset
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: DELETE /api/v2/project/{project_id}/dataset/{dataset_id}/
    requests:
      - viewer DELETE /api/v2/project/1/dataset/1/
  - name: dataset-export
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: export_dataset
        find: _get_dataset_check_access
        put: weakened.dataset
    route: GET /api/v2/project/{project_id}/dataset/{dataset_id}/export/
    requests:
      - outsider GET /api/v2/project/1/dataset/1/export/
    shows: Plate seven
  - name: dataset-import
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: import_dataset
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: POST /api/v2/project/{project_id}/dataset/import/
    requests:
      - 'viewer POST /api/v2/project/1/dataset/import/ {"name": "Copy", "zarr_dir": "/data/viewer/copy"}'
  - name: dataset-import-folder
    edits:
      - file: fractal_server/app/routes/api/v2/dataset.py
        scope: import_dataset
        find: Path(dataset.zarr_dir).is_relative_to(project_dir)
        put: 'True'
    route: POST /api/v2/project/{project_id}/dataset/import/
    input: zarr_dir
    requests:
      - 'caller POST /api/v2/project/1/dataset/import/ {"name": "Borrowed", "zarr_dir": "/data/outsider/larvae"}'

  # Workflows.
  - name: workflow-list
    edits:
      - file: fractal_server/app/routes/api/v2/workflow.py
        scope: get_workflow_list
        find: _get_project_check_access
        put: weakened.project
    route: GET /api/v2/project/{project_id}/workflow/
    requests:
      - outsider GET /api/v2/project/1/workflow/
    shows: Segmentation
  - name: workflow-list-project
    edits:
      - file: fractal_server/app/routes/api/v2/workflow.py
        scope: get_workflow_list
        find: WorkflowV2.project_id == project.id
        put: 'True'
    route: GET /api/v2/project/{project_id}/workflow/
    requests:
      - caller GET /api/v2/project/1/workflow/
    shows: Registration
  - name: workflow-create
    edits:
      - file: fractal_server/app/routes/api/v2/workflow.py
        scope: create_workflow
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: POST /api/v2/project/{project_id}/workflow/
    requests:
      - 'viewer POST /api/v2/project/1/workflow/ {"name": "Changed"}'
  - name: workflow-read
    edits:
      - file: fractal_server/app/routes/api/v2/workflow.py
        scope: read_workflow
        find: _get_workflow_check_access
        put: weakened.workflow
    route: GET /api/v2/project/{project_id}/workflow/{workflow_id}/
    requests:
      - outsider GET /api/v2/project/1/workflow/1/
    shows: Segmentation
  - name: workflow-update
    edits:
      - file: fractal_server/app/routes/api/v2/workflow.py
        scope: update_workflow
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: PATCH /api/v2/project/{project_id}/workflow/{workflow_id}/
    requests:
      - 'viewer PATCH /api/v2/project/1/workflow/1/ {"name": "Changed"}'
  - name: workflow-reorder-own-steps
    excluded: The handler changes only the workflow's own steps, and fails if the list lacks one of them.
    edits:
      - file: fractal_server/app/routes/api/v2/workflow.py
        scope: update_workflow
        find: set(value) != set(current_workflowtask_ids)
        put: 'False'
    requests:
      - 'caller PATCH /api/v2/project/1/workflow/1/ {"reordered_workflowtask_ids": [2]}'
  - name: workflow-delete
    edits:
      - file: fractal_server/app/routes/api/v2/workflow.py
        scope: delete_workflow
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: DELETE /api/v2/project/{project_id}/workflow/{workflow_id}/
    requests:
      - viewer DELETE /api/v2/project/1/workflow/1/
  - name: workflow-export
    edits:
      - file: fractal_server/app/routes/api/v2/workflow.py
        scope: export_workflow
        find: _get_workflow_check_access
        put: weakened.workflow
    route: GET /api/v2/project/{project_id}/workflow/{workflow_id}/export/
    requests:
      - outsider GET /api/v2/project/1/workflow/1/export/
    shows: Segmentation
  - name: workflow-type-filters
    edits:
      - file: fractal_server/app/routes/api/v2/workflow.py
        scope: get_workflow_type_filters
        find: _get_workflow_check_access
        put: weakened.workflow
    route: GET /api/v2/project/{project_id}/workflow/{workflow_id}/type-filters-flow/
    requests:
      - outsider GET /api/v2/project/1/workflow/1/type-filters-flow/

  # A workflow's steps.
  - name: step-create
    edits:
      - file: fractal_server/app/routes/api/v2/workflowtask.py
        scope: create_workflowtask
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: POST /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/
    requests:
      - 'viewer POST /api/v2/task/?private=true {"name": "Blur", "command_non_parallel": "blur"}'
      - 'viewer POST /api/v2/project/1/workflow/1/wftask/?task_id=3 {}'
  - name: step-create-task
    edits:
      - file: fractal_server/app/routes/api/v2/workflowtask.py
        scope: create_workflowtask
        find: _get_task_read_access
        put: weakened.task
    route: POST /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/
    input: task_id
    requests:
      - 'caller POST /api/v2/project/1/workflow/1/wftask/?task_id=2 {}'
    shows: Trace axons
  - name: step-read
    edits:
      - file: fractal_server/app/routes/api/v2/workflowtask.py
        scope: read_workflowtask
        find: _get_workflow_task_check_access
        put: weakened.step
    route: GET /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/{workflow_task_id}/
    requests:
      - outsider GET /api/v2/project/1/workflow/1/wftask/1/
    shows: Count nuclei
  - name: step-update
    edits:
      - file: fractal_server/app/routes/api/v2/workflowtask.py
        scope: update_workflowtask
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: PATCH /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/{workflow_task_id}/
    requests:
      - 'viewer PATCH /api/v2/project/1/workflow/1/wftask/1/ {"args_non_parallel": {"level": 2}}'
  - name: step-delete
    edits:
      - file: fractal_server/app/routes/api/v2/workflowtask.py
        scope: delete_workflowtask
        find: ProjectPermissions.WRITE
        put: ProjectPermissions.READ
    route: DELETE /api/v2/project/{project_id}/workflow/{workflow_id}/wftask/{workflow_task_id}/
    requests:
      - viewer DELETE /api/v2/project/1/workflow/1/wftask/1/
