list_issues:
  route: GET /v1/orgs/{org}/issues
  description: >-
    List an organization's issues, newest first, without their bodies. Filter by state, label or assignee.
    To look for words use search_issues; for an issue's body use get_issue.
  arguments: [state, label, assignee, page, per_page]
  select: >-
    {items: items[].{number: number, title: title, state: state, labels: labels, assignee: assignee},
    next_page: next_page}

search_issues:
  route: POST /v1/orgs/{org}/search
  description: Find issues whose title or body holds all the words of a query. Use it to look for a duplicate.
  arguments: [query, state, label, assignee, page, per_page]

get_issue:
  route: GET /v1/orgs/{org}/issues/{number}
  description: Read one issue in full. Its discussion comes from list_comments.

create_issue:
  route: POST /v1/orgs/{org}/issues
  description: Open a new issue. The answer holds its number.

update_issue:
  route: PATCH /v1/orgs/{org}/issues/{number}
  description: >-
    Change an issue's title, body, labels, assignee or state. What you leave out stays as it is;
    labels replace the whole set.

close_issue:
  route: PATCH /v1/orgs/{org}/issues/{number}
  description: Close an issue. It can be reopened with update_issue.
  arguments: []
  fixed: {state: closed}
  select: "{number: number, state: state}"

delete_issue:
  route: DELETE /v1/orgs/{org}/issues/{number}
  description: >-
    Delete an issue and its comments for good. The person must approve first.
    For work that is done or dropped, use close_issue.

list_comments:
  route: GET /v1/orgs/{org}/issues/{number}/comments
  description: Read the discussion on an issue, oldest comment first.

add_comment:
  route: POST /v1/orgs/{org}/issues/{number}/comments
  description: Add a comment to an issue, in the person's name.
