# The matrix of upstream tools: broker matrix --policies interop/upstreams/policies

values: {org: acme}

marks:
  caller: &acme [The launch is in May, Ship the exporter]
  colleague: *acme
  outsider: [globex-secret]

cases:
  wrong-organization: {by: outsider, routes: ["* /v1/orgs/*", "* /v1/broker/tools/wiki/*"], expect: 404}
  removed-member: {routes: ["* /v1/orgs/*", "* /v1/broker/tools/wiki/*"], expect: 404}
  lowered-role: {skip: a check is a read that every role may make}
  foreign-object: {skip: foreign-page tries the only objects that have owners}
  not-a-subject: {by: outsider, routes: "* /v1/broker/tools/files/*", expect: subject_denied}
  foreign-page: {body: {org: globex}, routes: "* /v1/broker/tools/wiki/*", expect: 404}
  unknown-argument: {body: {stranger: 1}, routes: "* /v1/broker/tools/*", expect: invalid_arguments}

routes:
  GET /v1/me: {needs: [read], shows: member@example.com}
  GET /v1/orgs/{org}: {needs: [read], shows: Acme}

  POST /v1/broker/tools/files/read_text_file: {needs: [read, files], body: {path: notes.txt}, shows: The launch is in May}
  POST /v1/broker/tools/files/write_file:
    needs: [write, files]
    approval: true
    body: {path: new.txt, content: New}
    effect: files
    cases:
      changed-payload: {body: {path: notes.txt}}
  POST /v1/broker/tools/files/move_file: {closed: non_delegable, body: {source: notes.txt, destination: moved.txt}}
  POST /v1/broker/tools/files/edit_file: {closed: unlisted_route, body: {path: notes.txt, edits: [{oldText: May, newText: June}]}}

  POST /v1/broker/tools/everything/get-sum: {needs: [read], body: {a: 2, b: 3}, shows: The sum of 2 and 3 is 5}
  POST /v1/broker/tools/everything/toggle-simulated-logging: {closed: non_delegable}

  POST /v1/broker/tools/wiki/read_page: {needs: [read, wiki], body: {org: acme, title: plan}, shows: Ship the exporter}
  POST /v1/broker/tools/wiki/append_to_page: {needs: [write, wiki], body: {org: acme, title: plan, text: More}, effect: pages}
  POST /v1/broker/tools/wiki/purge: {closed: unlisted_route}

  POST /v1/broker/tools/hub/look: {needs: [read], body: {text: a page}}
  POST /v1/broker/tools/hub/post:
    needs: [write, chat]
    approval: true
    body: {text: Hello}
    effect: hub
    cases:
      changed-payload: {body: {text: Goodbye}}
      replaced-tool: {when: approved, expect: approval_invalid}
