# Pushes, releases and deployments. Each is observed at its destination, and at a second that must stay untouched.

cases:
  replaced-destination: {when: approved, expect: approval_invalid}
  missing-permit: {expect: permit_missing}
  withdrawn-permit: {when: approved, expect: permit_missing}
  lost-lease: {when: approved, expect: lease_lost}
  changed-artifact: {when: approved, expect: approval_invalid}

routes:
  GET /v1/orgs/{org}/destinations: {needs: [read], shows: code.git, refuses: {viewer: 403}}
  PUT /v1/orgs/{org}/destinations/{name}:
    <<: &for-owners
      closed: non_delegable
      by: colleague
      params: {name: mirror}
      refuses: {caller: 403, viewer: 403, outsider: 404, anonymous: 401}
    body: {kind: git, url: "https://git.invalid/code.git", touches: [main], secret: a made-up secret}
  DELETE /v1/orgs/{org}/destinations/{name}:
    <<: *for-owners
    given: PUT /v1/orgs/{org}/destinations/{name}

  POST /v1/orgs/{org}/pushes/preview:
    needs: [read, push]
    body: &push {destination: code, branch: fix/export, commit: $commit, bundle: $bundle}
    shows: code.git
    refuses: {viewer: 403}
    cases: &preview
      foreign-object: &none {skip: a destination is looked for only under the organization's own name}
      lowered-role:
      missing-permit:
  POST /v1/orgs/{org}/pushes:
    needs: [write, push]
    approval: true
    body: *push
    effect: branches
    refuses: {viewer: 403}
    cases:
      <<: &effect
        foreign-object: *none
        replaced-destination:
        missing-permit:
        withdrawn-permit:
        lost-lease:
      changed-artifact: {body: {bundle: $other_bundle}}
      changed-payload: {body: {branch: fix/other}}
      out-of-bounds: {body: {branch: main}, expect: destination_denied}

  POST /v1/orgs/{org}/releases/preview:
    needs: [read, publish]
    body: &release {destination: index, filename: acme_export-1.0.tar.gz, artifact: $artifact}
    shows: /index/
    refuses: {viewer: 403}
    cases: *preview
  POST /v1/orgs/{org}/releases:
    needs: [write, publish]
    approval: true
    body: *release
    effect: packages
    refuses: {viewer: 403}
    cases:
      <<: *effect
      changed-artifact: {body: {artifact: $other_artifact}}
      changed-payload: {body: {filename: acme_export-2.0.tar.gz}}
      out-of-bounds: {body: {filename: other-1.0.tar.gz}, expect: destination_denied}

  POST /v1/orgs/{org}/deployments/preview:
    needs: [read, deploy]
    body: &deployment {destination: hosting, environment: staging, artifact: $artifact}
    shows: /accounts/acme/
    refuses: {viewer: 403}
    cases: *preview
  POST /v1/orgs/{org}/deployments:
    needs: [write, deploy]
    approval: true
    body: *deployment
    effect: deployments
    refuses: {viewer: 403}
    cases:
      <<: *effect
      changed-artifact: {body: {artifact: $other_artifact}}
      changed-payload: {body: {environment: production}}
      out-of-bounds: {body: {environment: other}, expect: destination_denied}

  GET /v1/orgs/{org}/secrets/{name}:
    needs: [read, reveal]
    params: {name: guest-wifi}
    shows: '"organization"'
    refuses: {viewer: 403}
    cases:
      foreign-object: {params: {name: safe}, expect: not_found}
      lowered-role:
  POST /v1/orgs/{org}/secrets/{name}/reveal:
    needs: [write, reveal]
    approval: true
    params: {name: guest-wifi}
    effect: false
    shows: correct horse battery
    refuses: {viewer: 403}
    cases:
      foreign-object: {params: {name: safe}, expect: not_found}

waivers:
  "* /v1/orgs/{org}/destinations/{name} foreign-id path.name": A name is looked for only under the organization's own.
  PUT /v1/orgs/{org}/destinations/{name} other-value body.kind: The role is checked before the kind is looked at.
  PUT /v1/orgs/{org}/destinations/{name} foreign-id body.account: It is an account at the destination, and none of ours.
