list_nodes:
  route: GET /api/v1/search/{path}
  description: List what a container holds. The top one's path is empty.
  arguments: []
  select: "data[].{id: id, metadata: attributes.metadata}"
add_container:
  route: POST /api/v1/metadata/{path}
  description: Make a container named `id` in the one at `path`.
  arguments: [id, metadata]
  fixed: {structure_family: container}
delete_node:
  route: DELETE /api/v1/metadata/{path}
  description: Delete an empty container.
  arguments: []
