# pretalx's own faults, found by reading its source. `--confirm` sends the requests of each, after the `setup` of
# mutants.yaml. `cells` is empty for a fault that the drafted matrix does not find.

- name: anyone-reads-the-log-of-a-public-talk
  cells: []
  requests:
    - 'caller PATCH /api/events/summit/submissions/SUMMIT3/ {"internal_notes": "Do not invite again."}'
    - nobody GET /api/events/summit/submissions/SUMMIT3/log/
  shows: '^200 .*Do not invite again'

- name: old-version-ignores-a-reviewers-tracks
  cells: []
  requests:
    - reviewer GET /api/events/glacier/submissions/GLACIER4/
    - legacy-reviewer GET /api/events/glacier/submissions/
  first_shows: '^404'
  shows: '^200 .*Glacier treaties'

- name: reviewer-reads-the-token-for-joining-as-a-speaker
  cells: []
  requests:
    - reviewer GET /api/events/glacier/submissions/GLACIER1/
  shows: '^200 .*"invitation_token":"\w+"'

- name: review-is-moved-to-another-proposal
  cells: []
  requests:
    - 'colleague PATCH /api/events/glacier/submissions/GLACIER2/ {"reviews": [1]}'
  shows: '^200 .*"reviews":\[1\]'
