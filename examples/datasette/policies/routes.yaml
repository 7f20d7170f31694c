# Assistants get the table `tasks` alone, whatever else their person may see.
# `accept` also keeps out ?_where= and ?_through=, which read other tables.
GET /{database}/{table}.json:
  accept:
    path: &tasks {database: work, table: tasks}
    query: [state, title__contains, _sort, _size, _next]
GET /{database}/{table}/{pk}.json:
  accept: {path: *tasks, query: []}

# Left open, `replace` would overwrite a row and `alter` would change the table.
POST /{database}/{table}/-/insert:
  accept: {path: *tasks, query: [], body: [row]}
POST /{database}/{table}/{pk}/-/update:
  accept: {path: *tasks, query: [], body: [update]}
  check: GET /{database}/{table}/{pk}.json
POST /{database}/{table}/{pk}/-/delete:
  accept: {path: *tasks, query: []}
  approval: {terms: "GET /{database}/{table}/{pk}.json", select: rows}

POST /{database}/{table}/-/drop: {non_delegable: true}
