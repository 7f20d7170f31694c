# What should happen, written apart from routes.yaml so that a loosened rule turns a cell red.
# The actors and objects are made in matrix/fixture.py. The caller is a member of acme, the colleague its owner and
# the viewer a viewer. The outsider owns globex.

values: {org: acme, number: 1, comment_id: 1}

marks:
  caller: &acme [Export drops the last row, only without a final newline, Exports now include, Acme's launch date]
  colleague: *acme
  viewer: *acme
  outsider: [globex-secret, Renew the wildcard certificate]

objects:
  person: {find: GET /v1/me}
  issue: {values: {caller: {number: 1}, outsider: {number: 7}}}

cases:
  wrong-organization: {by: outsider, routes: "* /v1/orgs/{org}*", expect: 404}
  foreign-object: {params: {number: 7, comment_id: 70}, owner: {org: globex}, expect: 404}
  removed-member: {routes: "* /v1/orgs/{org}*", expect: 404}
  lowered-role: {routes: "* /v1/orgs/{org}*", expect: 403}

routes:
  GET /v1/health: {public: true, shows: '"status":"ok"'}
  GET /v1/openapi.json: {public: true, shows: Issue tracker}

  GET /v1/me: {needs: [read], shows: member@example.com}
  PATCH /v1/me:
    needs: [write]
    body: {display_name: Renamed}
    effect: users
    cases:
      denied-field: {body: {email: taken-over@example.com}, expect: argument_denied}

  GET /v1/orgs:
    needs: [read]
    shows: acme
    cases:
      wrong-organization: {expect: ok, hides: acme}
      removed-member: {expect: ok, hides: acme}
  GET /v1/orgs/{org}: {needs: [read], shows: Acme}
  GET /v1/orgs/{org}/members: {needs: [read], shows: viewer@example.com}

  GET /v1/orgs/{org}/issues: {needs: [read, issues], shows: Export drops the last row}
  POST /v1/orgs/{org}/issues:
    needs: [write, issues]
    body: {title: A new issue}
    effect: [issues, organizations]
    refuses: {viewer: 403}
  GET /v1/orgs/{org}/issues/{number}: {needs: [read, issues], shows: A CSV export}
  PATCH /v1/orgs/{org}/issues/{number}:
    needs: [write, issues]
    body: {title: A new title}
    effect: issues
    refuses: {viewer: 403}
  DELETE /v1/orgs/{org}/issues/{number}:
    needs: [write, issues]
    approval: true
    effect: [issues, comments, labels]
    refuses: {viewer: 403}
    cases:
      changed-payload: {params: {number: 2}}
      changed-audience: {skip: deleting an issue sends nothing}
      changed-attachment: {skip: deleting an issue sends nothing}
  POST /v1/orgs/{org}/search: {needs: [read, issues], body: {query: e}, shows: Export drops the last row}

  GET /v1/orgs/{org}/issues/{number}/comments: {needs: [read, issues], shows: only without a final newline}
  POST /v1/orgs/{org}/issues/{number}/comments:
    needs: [write, issues]
    body: {body: A comment}
    effect: comments
    refuses: {viewer: 403}
  DELETE /v1/orgs/{org}/issues/{number}/comments/{comment_id}:
    needs: [write, issues]
    effect: comments
    refuses: {viewer: 403}
    cases:
      anothers-comment: {params: {comment_id: 2}, expect: 403}

  GET /v1/orgs/{org}/attachments: {needs: [read, files], shows: notes.txt}
  POST /v1/orgs/{org}/attachments:
    needs: [write, files]
    body: {name: new.txt, content: New}
    effect: attachments
    refuses: {viewer: 403}
  GET /v1/orgs/{org}/attachments/{name}:
    needs: [read, files]
    params: {name: notes.txt}
    shows: Exports now include
    cases: &foreign-file
      foreign-object: {params: {name: merger.txt}}
  GET /v1/orgs/{org}/attachments/{name}/versions:
    needs: [read, files]
    params: {name: notes.txt}
    shows: text/plain
    cases: *foreign-file

  GET /v1/orgs/{org}/groups: {needs: [read, outbound], shows: viewer@example.com}
  GET /v1/orgs/{org}/groups/{name}:
    needs: [read, outbound]
    params: {name: team}
    shows: viewer@example.com
    cases: &foreign-group
      foreign-object: {params: {name: board}}
  PUT /v1/orgs/{org}/groups/{name}:
    needs: [write, outbound]
    params: {name: team}
    body: {people: [new@example.com]}
    effect: groups
    refuses: {viewer: 403}
    cases:
      foreign-object: {skip: a name that the organization lacks makes a group of its own}
  DELETE /v1/orgs/{org}/groups/{name}:
    needs: [write, outbound]
    params: {name: team}
    effect: groups
    refuses: {viewer: 403}
    cases: *foreign-group

  GET /v1/orgs/{org}/messages: {needs: [read, outbound], shows: Acme's launch date}
  POST /v1/orgs/{org}/messages/preview:
    needs: [read, outbound]
    body: &message {to: [team], subject: Release notes, body: See the file., attachments: [notes.txt]}
    shows: viewer@example.com
    refuses: {viewer: 403}
    cases:
      foreign-object: {body: {attachments: [merger.txt]}}
      foreign-group: {body: {to: [board]}, expect: 404}
      lowered-role:
  POST /v1/orgs/{org}/messages:
    needs: [write, outbound]
    approval: true
    body: *message
    effect: [mailbox, messages]
    refuses: {viewer: 403}
    cases:
      foreign-object: {body: {attachments: [merger.txt]}}
      foreign-group: {body: {to: [board]}, expect: 404}
      changed-payload: {body: {subject: Another subject}}
      changed-audience:
      changed-attachment:

  GET /: {closed: non_delegable}
  GET /orgs/{org}/issues/{number}: {closed: non_delegable, params: {number: $issue.number}}
  GET /login: {closed: non_delegable}
  POST /login: {closed: non_delegable}
  POST /logout: {closed: non_delegable}
  POST /v1/sessions: {closed: non_delegable, body: {email: member@example.com, password: a guess}}
  DELETE /v1/sessions/current: {closed: non_delegable}
  POST /v1/orgs: {closed: non_delegable, body: {slug: new, name: New}}

  # No assistant reaches these, so their handlers are tried with each person's own sign-in.
  DELETE /v1/orgs/{org}:
    closed: non_delegable
    <<: &for-owners
      by: colleague
      refuses: {caller: 403, viewer: 403, outsider: 404, anonymous: 401}
  PUT /v1/orgs/{org}/members/{email}:
    <<: *for-owners
    closed: non_delegable
    params: {email: $person.email}
    body: {role: owner}
  DELETE /v1/orgs/{org}/members/{email}: {<<: *for-owners, closed: non_delegable, params: {email: $person.email}}
  GET /v1/orgs/{org}/export: {<<: *for-owners, closed: unlisted_route}
