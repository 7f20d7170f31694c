list_tasks:
  route: GET /{database}/{table}.json
  description: List or search the team's tasks.
  fixed: &tasks {database: work, table: tasks}
add_task:
  route: POST /{database}/{table}/-/insert
  description: Add a task. `row` needs a title.
  fixed: *tasks
delete_task:
  route: POST /{database}/{table}/{pk}/-/delete
  description: Delete a task. `pk` is its id.
  fixed: *tasks
