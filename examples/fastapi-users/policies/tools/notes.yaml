list_notes:
  route: GET /notes
  description: List your notes.
add_note:
  route: POST /notes
  description: Write a note.
delete_note:
  route: DELETE /notes/{id}
  description: Delete a note.
set_display_name:
  route: PATCH /users/me
  description: Change the name that others see.
  arguments: [display_name]
