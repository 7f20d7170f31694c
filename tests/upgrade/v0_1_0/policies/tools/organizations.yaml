list_organizations:
  route: GET /v1/orgs
  description: List the person's organizations and their role in each. A slug from here is the `org` of other tools.

list_members:
  route: GET /v1/orgs/{org}/members
  description: List the people in an organization. Use it to find the email address of an assignee or a recipient.

get_attachment:
  route: GET /v1/orgs/{org}/attachments/{name}
  description: Read one of an organization's files by name, in its latest version or an earlier one.
