GET /me: {}
GET /teams: {}
GET /teams/{team_id}/shoots: {}
POST /teams/{team_id}/shoots: {}
GET /teams/{team_id}/shoots/{shoot_id}: {}
PATCH /teams/{team_id}/shoots/{shoot_id}: {}
DELETE /teams/{team_id}/shoots/{shoot_id}: {}
POST /teams/{team_id}/shoots/bulk: {}
GET /teams/{team_id}/totals: {}
POST /teams/{team_id}/shoots/{shoot_id}/links: {non_delegable: true}
DELETE /teams/{team_id}/links/{link_id}: {non_delegable: true}
GET /shared/{token}: {public: true}
GET /teams/{team_id}/invites: {}
POST /teams/{team_id}/invites: {non_delegable: true}
DELETE /teams/{team_id}/invites/{invite_id}: {non_delegable: true}
POST /invites/accept: {non_delegable: true}
PUT /teams/{team_id}/shoots/{shoot_id}: {}
GET /teams/{team_id}/roles: {}
POST /teams/{team_id}/roles: {non_delegable: true}
DELETE /teams/{team_id}/roles/{role_id}: {non_delegable: true}
GET /teams/{team_id}/slots: {}
POST /teams/{team_id}/slots: {}
DELETE /teams/{team_id}/slots/{slot_id}: {}
