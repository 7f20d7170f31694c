# Tiled's own configuration. The catalog and the accounts are SQLite files in this folder.
catalog:
  uri: sqlite:///catalog.db
  writable_storage: [data]
  init_if_not_exists: true
  top_level_access_tags: ["user:alice", "user:bob"]
database:
  uri: sqlite:///accounts.db
  init_if_not_exists: true
authentication:
  providers:
    - provider: local
      authenticator: tiled.authenticators:DictionaryAuthenticator
      args:
        users_to_passwords: {alice: "${ALICE_PASSWORD}", bob: "${BOB_PASSWORD}"}
# A node belongs to whoever made it.
access_control:
  access_policy: tiled.access_control.access_policies:TagBasedAccessPolicy
  args:
    provider: local
    access_tags_parser: tiled.access_control.access_tags:AccessTagsParser
