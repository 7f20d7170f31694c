name: Datasette
instructions: The database is `work`. Its table `tasks` has id, title and state.

identity:
  # Datasette marks an actor that came from an API token. Any other came from its cookie.
  whoami:
    route: GET /-/actor.json
    subject: actor.id
    interactive: actor.token == null
  credentials: {cookies: [ds_actor]}

# Datasette has its own router and no OpenAPI, so its patterns are written here.
product:
  ordered: true
  patterns:
    # Without these, /-/config.json would pass for a table and /work/-/query.json for a row.
    /-/{rest:path}: {shadow: true}
    /{database}/-/{rest:path}: {shadow: true}

    GET /{database}/{table}.json:
      description: List or search the rows of a table.
      arguments:
        state: {type: string, description: Only rows in this state.}
        title__contains: {type: string}
        _sort: {type: string, description: A column.}
        _size: {type: integer}
        _next: {type: string, description: The `next` of the page before.}
    GET /{database}/{table}/{pk}.json:
      description: Read one row, by its primary key.
      arguments: {}
    POST /{database}/{table}/-/insert:
      description: Add a row.
      arguments:
        row: {type: object, required: true, description: A value for each column.}
    POST /{database}/{table}/{pk}/-/update:
      description: Change one row.
      arguments:
        update: {type: object, required: true, description: The columns to change.}
    POST /{database}/{table}/{pk}/-/delete:
      description: Delete one row.
      arguments: {}
    POST /{database}/{table}/-/drop: {}
