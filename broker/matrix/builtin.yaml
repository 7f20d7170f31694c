# What each standard case expects unless matrix.yaml says otherwise.
cases:
  anonymous: {expect: [unauthenticated, 401]}
  wrong-organization: {}
  foreign-object: {}
  revoked: {when: approved, expect: unauthenticated}
  expired: {when: approved, expect: unauthenticated}
  removed-member: {when: approved}
  lowered-role: {when: approved}
  approval-foreign: {by: colleague, expect: approval_invalid}
  changed-payload: {when: approved, expect: approval_invalid}
  changed-audience: {when: approved, expect: approval_invalid}
  changed-attachment: {when: approved, expect: approval_invalid}
  changed-header: {}
  changed-object: {}

# The built-in routes, below {api_root}/broker. The matrix leaves out any that the broker does not serve.
routes:
  GET /search: {needs: [], query: {query: list}, shows: results}

  GET /operations/{operation_id}:
    needs: []
    params: {operation_id: $own_operation}
    shows: started_at
    cases:
      foreign-object: {params: {operation_id: $foreign_operation}, expect: not_found}

  POST /approvals/{id}/withdraw:
    needs: []
    params: {id: $own_approval}
    effect: broker_approvals
    repeatable: true
    cases:
      foreign-object: {params: {id: $foreign_approval}, expect: not_found}

  POST /uploads: {needs: [write], effect: broker_upload_tickets, repeatable: true}
