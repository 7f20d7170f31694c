# The rules that `broker init` drafted. Whatever changes a team or a proposal's speakers changes who has access, so it is
# for a person alone, or needs their approval.

GET /api/events/: {abilities: [events]}
GET /api/events/{event}/: {abilities: [events]}
GET /api/events/{event}/submission-types/: {abilities: [submission_types]}
GET /api/events/{event}/submissions/: {abilities: [submissions]}
POST /api/events/{event}/submissions/: {abilities: [submissions]}
GET /api/events/{event}/submissions/{code__iexact}/: {abilities: [submissions]}
PUT /api/events/{event}/submissions/{code__iexact}/: {abilities: [submissions]}
PATCH /api/events/{event}/submissions/{code__iexact}/: {abilities: [submissions]}
DELETE /api/events/{event}/submissions/{code__iexact}/: {abilities: [submissions], approval: true}
POST /api/events/{event}/submissions/{code__iexact}/accept/: {abilities: [submissions]}
POST /api/events/{event}/submissions/{code__iexact}/add-speaker/: {abilities: [submissions], approval: true}
POST /api/events/{event}/submissions/{code__iexact}/cancel/: {abilities: [submissions], approval: true}
POST /api/events/{event}/submissions/{code__iexact}/confirm/: {abilities: [submissions]}
GET /api/events/{event}/submissions/{code__iexact}/log/: {abilities: [submissions]}
POST /api/events/{event}/submissions/{code__iexact}/make-submitted/: {abilities: [submissions]}
POST /api/events/{event}/submissions/{code__iexact}/reject/: {abilities: [submissions]}
POST /api/events/{event}/submissions/{code__iexact}/remove-speaker/: {abilities: [submissions], approval: true}
GET /api/events/{event}/tags/: {abilities: [tags]}
GET /api/organisers/{organiser}/teams/: {abilities: [teams]}
POST /api/organisers/{organiser}/teams/: {non_delegable: true}
GET /api/organisers/{organiser}/teams/{id}/: {abilities: [teams]}
PUT /api/organisers/{organiser}/teams/{id}/: {non_delegable: true}
PATCH /api/organisers/{organiser}/teams/{id}/: {non_delegable: true}
DELETE /api/organisers/{organiser}/teams/{id}/: {non_delegable: true}
POST /api/organisers/{organiser}/teams/{id}/invite/: {non_delegable: true}
DELETE /api/organisers/{organiser}/teams/{id}/invites/{invite_id}/: {non_delegable: true}
POST /api/organisers/{organiser}/teams/{id}/remove_member/: {non_delegable: true}
GET /api/events/{event}/tracks/: {abilities: [tracks]}
