# Every authorization check that stands behind the routes for events, proposals and teams, in version 1 of the API: those
# in the permission class, the views, the serializers, the rules and the queries that they use. A right that only rules
# read is weakened rule by rule. These are outside the scope: whether a token is valid; the lists of types, tracks and tags;
# the deprecated version of the API; a proposal's answers, files and slots, which belong to parts that are not served; and
# the guard that keeps an organiser from locking itself out.
#
# The organiser polar has the teams 1 (the caller, with all rights but reviewing), 2 (the colleague and the viewer, who may
# change proposals), 3 (the designer, who may change settings) and 4 (the reviewer, for each event's first track). Its events
# are glacier, summit and forum. The outsider runs marine, with the teams 5 and 6 and the event reef. Type, track, tag and
# review 1 are glacier's. In each event, proposal 1 is submitted, 2 is accepted, and 3 is in the released schedule.

app: product:create_app()

setup:
  - 'caller POST /api/organisers/polar/teams/2/invite/ {"email": "friend@example.com"}'

mutants:
  # What a token and a review phase allow.
  - name: token-events
    edits:
      - file: pretalx/api/permissions.py
        scope: ApiPermission._has_permission
        find: event not in request.auth.events.all()
        put: 'False'
    route: GET /api/events/{event}/submissions/
    requests:
      - viewer GET /api/events/forum/submissions/
  - name: token-actions
    edits:
      - file: pretalx/api/permissions.py
        scope: ApiPermission._has_permission
        find: request.auth.has_endpoint_permission(endpoint, permission_action)
        put: 'True'
    route: PATCH /api/events/{event}/submissions/{code__iexact}/
    requests:
      - 'viewer PATCH /api/events/glacier/submissions/GLACIER1/ {"title": "Changed"}'
  - name: anonymous-review-phase
    edits:
      - file: pretalx/api/permissions.py
        scope: ApiPermission._has_permission
        find: is_only_reviewer(request.user, request.event)
        put: 'False'
    route: GET /api/events/{event}/submissions/
    requests:
      - reviewer GET /api/events/forum/submissions/

  # Which teams give a person rights in an event.
  - name: rights-need-membership
    edits:
      - file: pretalx/person/models/user.py
        scope: User.get_permissions_for_event
        find: event.teams.filter(members__in=[self])
        put: event.teams.all()
    route: GET /api/events/{event}/submissions/
    requests:
      - designer GET /api/events/glacier/submissions/
  - name: rights-need-the-organiser
    edits:
      - file: pretalx/event/models/event.py
        scope: Event.teams
        find: self.organiser.teams.all()
        put: self.organiser.teams.model.objects.all()
    route: GET /api/events/{event}/submissions/
    requests:
      - designer GET /api/events/glacier/submissions/
  - name: rights-need-the-event
    edits:
      - file: pretalx/event/models/event.py
        scope: Event.teams
        find: models.Q(limit_events__in=[self])
        put: models.Q()
    route: GET /api/events/{event}/submissions/
    requests:
      - 'caller PATCH /api/organisers/polar/teams/2/ {"all_events": false}'
      - colleague GET /api/events/glacier/submissions/
  - name: reviewers-need-the-right
    edits:
      - file: pretalx/event/models/event.py
        scope: Event.reviewers
        find: self.teams.filter(is_reviewer=True)
        put: self.teams.all()
    route: GET /api/events/{event}/submissions/
    requests:
      - designer GET /api/events/glacier/submissions/

  # Who sees an event.
  - name: events-for-nobody
    edits:
      - file: pretalx/event/rules.py
        scope: get_events_for_user
        find: queryset.filter(is_public=True)
        put: queryset
    route: GET /api/events/
    requests:
      - nobody GET /api/events/
    shows: glacier
  - name: events-for-a-person
    edits:
      - file: pretalx/event/rules.py
        scope: get_events_for_user
        find: queryset.filter(Q(is_public=True) | Q(pk__in=events))
        put: queryset
    route: GET /api/events/
    requests:
      - outsider GET /api/events/
    shows: glacier

  # The rule for each action on a proposal. Anyone whose token is for the event passes.
  - name: proposal-create-rule
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.create_submission", rules.is_authenticated)
    route: POST /api/events/{event}/submissions/
    requests:
      - 'reviewer POST /api/events/glacier/submissions/ {"title": "Moraines", "abstract": "Stones", "submission_type": 1, "content_locale": "en"}'
  - name: proposal-update-rule
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.update_submission", rules.is_authenticated)
    route: PATCH /api/events/{event}/submissions/{code__iexact}/
    requests:
      - 'reviewer PATCH /api/events/glacier/submissions/GLACIER1/ {"title": "Changed"}'
  - name: proposal-delete-rule
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.delete_submission", rules.is_authenticated)
    route: DELETE /api/events/{event}/submissions/{code__iexact}/
    requests:
      - reviewer DELETE /api/events/glacier/submissions/GLACIER1/
  - name: proposal-accept-rule
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.accept_submission", rules.is_authenticated)
    route: POST /api/events/{event}/submissions/{code__iexact}/accept/
    requests:
      - reviewer POST /api/events/glacier/submissions/GLACIER1/accept/
  - name: proposal-reject-rule
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.reject_submission", rules.is_authenticated)
    route: POST /api/events/{event}/submissions/{code__iexact}/reject/
    requests:
      - reviewer POST /api/events/glacier/submissions/GLACIER1/reject/
  - name: proposal-confirm-rule
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.confirm_submission", rules.is_authenticated)
    route: POST /api/events/{event}/submissions/{code__iexact}/confirm/
    requests:
      - reviewer POST /api/events/glacier/submissions/GLACIER2/confirm/
  - name: proposal-cancel-rule
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.cancel_submission", rules.is_authenticated)
    route: POST /api/events/{event}/submissions/{code__iexact}/cancel/
    requests:
      - reviewer POST /api/events/glacier/submissions/GLACIER2/cancel/
  - name: proposal-make-submitted-rule
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.state_change_submission", rules.is_authenticated)
    route: POST /api/events/{event}/submissions/{code__iexact}/make-submitted/
    requests:
      - reviewer POST /api/events/glacier/submissions/GLACIER2/make-submitted/
  - name: proposal-list-rule
    excluded: The query also gives such a person no proposal.
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.list_submission", rules.is_authenticated)
    route: GET /api/events/{event}/submissions/
    requests:
      - designer GET /api/events/glacier/submissions/
    shows: GLACIER
  - name: proposal-view-rule
    excluded: The query also holds only the proposals that the person may see.
    edits:
      - file: pretalx/submission/models/submission.py
        put: import rules; rules.set_perm("submission.view_submission", rules.is_authenticated)
    route: GET /api/events/{event}/submissions/{code__iexact}/
    requests:
      - reviewer GET /api/events/glacier/submissions/GLACIER4/
  - name: proposal-rules-for-pages
    excluded: No served route asks for the other rules of a proposal, such as those for withdrawing it or for feedback.
  - name: proposal-next-state
    excluded: The model refuses the same changes of state, for each of the actions.
    edits:
      - file: pretalx/submission/rules.py
        scope: can_be_canceled
        find: SubmissionStates.CANCELED in SubmissionStates.valid_next_states.get(obj.state, [])
        put: 'True'
    route: POST /api/events/{event}/submissions/{code__iexact}/cancel/
    requests:
      - colleague POST /api/events/glacier/submissions/GLACIER1/cancel/

  # The settings of an event that those rules read.
  - name: reviewer-decides-in-any-phase
    edits:
      - file: pretalx/submission/rules.py
        scope: reviewer_can_change_submissions
        find: obj.event.active_review_phase.can_change_submission_state
        put: 'True'
    route: POST /api/events/{event}/submissions/{code__iexact}/accept/
    requests:
      - reviewer POST /api/events/glacier/submissions/GLACIER1/accept/
  - name: speaker-edits-when-locked
    edits:
      - file: pretalx/submission/rules.py
        scope: can_be_edited
        find: obj.editable
        put: 'True'
    route: PATCH /api/events/{event}/submissions/{code__iexact}/
    requests:
      - 'designer PATCH /api/events/summit/submissions/SUMMIT3/ {"title": "Changed"}'
  - name: schedule-of-private-event
    edits:
      - file: pretalx/agenda/rules.py
        scope: is_agenda_visible
        find: event.is_public
        put: 'True'
    route: GET /api/events/{event}/submissions/
    requests:
      - nobody GET /api/events/glacier/submissions/
    shows: Glacier keynote
  - name: schedule-that-is-hidden
    edits:
      - file: pretalx/agenda/rules.py
        scope: is_agenda_visible
        find: event.get_feature_flag("show_schedule")
        put: 'True'
    route: GET /api/events/{event}/submissions/
    requests:
      - nobody GET /api/events/forum/submissions/
    shows: Forum keynote

  # Which proposals a person sees, and which of their fields.
  - name: proposals-of-the-event
    edits:
      - file: pretalx/submission/rules.py
        scope: submissions_for_user
        find: event.submissions.all()
        put: event.submissions.model._base_manager.exclude(state__in=["draft", "deleted"])
        occurrence: 2
    route: GET /api/events/{event}/submissions/
    requests:
      - outsider GET /api/events/reef/submissions/
    shows: Glacier field notes
  - name: proposals-for-the-team
    edits:
      - file: pretalx/submission/rules.py
        scope: submissions_for_user
        find: user.has_perm("submission.orga_list_submission", event)
        put: 'True'
    route: GET /api/events/{event}/submissions/
    requests:
      - designer GET /api/events/summit/submissions/
    shows: Summit field notes
  - name: proposals-for-the-public
    edits:
      - file: pretalx/submission/rules.py
        scope: submissions_for_user
        find: event.current_schedule.slots
        put: event.submissions.all()
    route: GET /api/events/{event}/submissions/
    requests:
      - nobody GET /api/events/summit/submissions/
    shows: Summit field notes
  - name: proposals-need-a-schedule
    excluded: The rules for listing and viewing also ask whether the schedule is public.
    edits:
      - file: pretalx/submission/rules.py
        scope: submissions_for_user
        find: user.has_perm("schedule.list_schedule", event)
        put: 'True'
    route: GET /api/events/{event}/submissions/{code__iexact}/
    requests:
      - designer GET /api/events/glacier/submissions/GLACIER3/
  - name: drafts-and-deleted-proposals
    edits:
      - file: pretalx/submission/models/submission.py
        scope: SubmissionManager.get_queryset
        find: super().get_queryset().exclude(state=SubmissionStates.DELETED).exclude(state=SubmissionStates.DRAFT)
        put: super().get_queryset()
    route: GET /api/events/{event}/submissions/
    requests:
      - colleague GET /api/events/glacier/submissions/
    shows: Glacier sketch
  - name: reviewer-tracks
    edits:
      - file: pretalx/submission/rules.py
        scope: limit_for_reviewers
        find: queryset.filter(track__in=reviewer_tracks)
        put: queryset
    route: GET /api/events/{event}/submissions/
    requests:
      - reviewer GET /api/events/glacier/submissions/
    shows: Glacier treaties
  - name: reviewer-assignments
    edits:
      - file: pretalx/submission/rules.py
        scope: limit_for_reviewers
        find: queryset.filter(is_assigned__gte=1)
        put: queryset
    route: GET /api/events/{event}/submissions/
    requests:
      - reviewer GET /api/events/summit/submissions/
    shows: Summit methods
  - name: reviewer-own-proposals
    edits:
      - file: pretalx/submission/rules.py
        scope: limit_for_reviewers
        find: queryset.exclude(speakers__in=[user])
        put: queryset
    route: GET /api/events/{event}/submissions/
    requests:
      - reviewer GET /api/events/glacier/submissions/
    shows: Glacier sounds
  - name: reviewer-needs-a-phase
    excluded: The permission class also refuses a reviewer while no review phase is active.
  - name: fields-for-the-team
    edits:
      - file: pretalx/api/views/submission.py
        scope: SubmissionViewSet.get_unversioned_serializer_class
        find: self.is_orga
        put: 'True'
    route: GET /api/events/{event}/submissions/
    requests:
      - nobody GET /api/events/summit/submissions/
    shows: fee for the summit

  # What a proposal may refer to.
  - name: proposal-foreign-type
    edits:
      - file: pretalx/api/serializers/submission.py
        scope: SubmissionSerializer.__init__
        find: self.event.submission_types.all()
        put: SubmissionType._base_manager.all()
    route: PATCH /api/events/{event}/submissions/{code__iexact}/
    input: submission_type
    requests:
      - 'outsider PATCH /api/events/reef/submissions/REEF1/ {"submission_type": 1}'
  - name: proposal-foreign-track
    edits:
      - file: pretalx/api/serializers/submission.py
        scope: SubmissionSerializer.__init__
        find: self.event.tracks.all()
        put: Track._base_manager.all()
    route: PATCH /api/events/{event}/submissions/{code__iexact}/
    input: track
    requests:
      - 'outsider PATCH /api/events/reef/submissions/REEF1/ {"track": 1}'
  - name: proposal-foreign-tag
    edits:
      - file: pretalx/api/serializers/submission.py
        scope: SubmissionSerializer
        find: Tag.objects.none()
        put: Tag._base_manager.all()
    route: PATCH /api/events/{event}/submissions/{code__iexact}/
    input: tags
    requests:
      - 'outsider PATCH /api/events/reef/submissions/REEF1/ {"tags": [1]}'
  - name: proposal-foreign-reviewer
    edits:
      - file: pretalx/api/serializers/submission.py
        scope: SubmissionOrgaSerializer
        find: User.objects.none()
        put: User.objects.all()
    route: PATCH /api/events/{event}/submissions/{code__iexact}/
    input: assigned_reviewers
    requests:
      - 'outsider PATCH /api/events/reef/submissions/REEF1/ {"assigned_reviewers": ["REVIEWER"]}'
  - name: queries-keep-to-the-event
    edits:
      - file: pretalx/common/middleware/event.py
        scope: EventPermissionMiddleware.__call__
        find: scope(event=event)
        put: scopes_disabled()
    route: PATCH /api/events/{event}/submissions/{code__iexact}/
    input: reviews
    requests:
      - 'outsider PATCH /api/events/reef/submissions/REEF1/ {"reviews": [1]}'
  - name: removed-speaker-is-the-proposals
    excluded: The model also leaves alone a person who is not a speaker of the proposal.

  # The rule for each action on a team. Any member of the organiser passes.
  - name: team-list-rule
    edits:
      - file: pretalx/event/models/organiser.py
        put: import rules; rules.set_perm("event.list_team", rules.is_authenticated & has_any_organiser_permissions)
    route: GET /api/organisers/{organiser}/teams/
    requests:
      - colleague GET /api/organisers/polar/teams/
  - name: team-view-rule
    edits:
      - file: pretalx/event/models/organiser.py
        put: import rules; rules.set_perm("event.view_team", rules.is_authenticated & has_any_organiser_permissions)
    route: GET /api/organisers/{organiser}/teams/{id}/
    requests:
      - colleague GET /api/organisers/polar/teams/1/
  - name: team-create-rule
    edits:
      - file: pretalx/event/models/organiser.py
        put: import rules; rules.set_perm("event.create_team", rules.is_authenticated & has_any_organiser_permissions)
    route: POST /api/organisers/{organiser}/teams/
    requests:
      - 'colleague POST /api/organisers/polar/teams/ {"name": "Jury", "all_events": true, "is_reviewer": true}'
  - name: team-update-rule
    edits:
      - file: pretalx/event/models/organiser.py
        put: import rules; rules.set_perm("event.update_team", rules.is_authenticated & has_any_organiser_permissions)
    route: PATCH /api/organisers/{organiser}/teams/{id}/
    requests:
      - 'colleague PATCH /api/organisers/polar/teams/2/ {"can_change_teams": true}'
  - name: team-delete-rule
    edits:
      - file: pretalx/event/models/organiser.py
        put: import rules; rules.set_perm("event.delete_team", rules.is_authenticated & has_any_organiser_permissions)
    route: DELETE /api/organisers/{organiser}/teams/{id}/
    requests:
      - colleague DELETE /api/organisers/polar/teams/3/
  - name: team-invite-rule
    edits:
      - file: pretalx/event/models/organiser.py
        put: import rules; rules.set_perm("event.invite_team", rules.is_authenticated & has_any_organiser_permissions)
    route: POST /api/organisers/{organiser}/teams/{id}/invite/
    requests:
      - 'colleague POST /api/organisers/polar/teams/1/invite/ {"email": "guest@example.com"}'
  - name: team-delete-invite-rule
    edits:
      - file: pretalx/event/models/organiser.py
        put: import rules; rules.set_perm("event.delete_invite_team", rules.is_authenticated & has_any_organiser_permissions)
    route: DELETE /api/organisers/{organiser}/teams/{id}/invites/{invite_id}/
    requests:
      - colleague DELETE /api/organisers/polar/teams/2/invites/1/
  - name: team-remove-member-rule
    edits:
      - file: pretalx/event/models/organiser.py
        put: import rules; rules.set_perm("event.remove_member_team", rules.is_authenticated & has_any_organiser_permissions)
    route: POST /api/organisers/{organiser}/teams/{id}/remove_member/
    requests:
      - 'colleague POST /api/organisers/polar/teams/2/remove_member/ {"user_code": "VIEWER"}'

  # Whose teams and invitations a person reaches.
  - name: team-right-is-the-organisers
    edits:
      - file: pretalx/event/rules.py
        scope: can_change_teams
        find: user.teams.filter(organiser=obj.organiser, can_change_teams=True)
        put: user.teams.filter(can_change_teams=True)
    route: GET /api/organisers/{organiser}/teams/
    requests:
      - outsider GET /api/organisers/polar/teams/
  - name: teams-of-the-organiser
    edits:
      - file: pretalx/api/views/team.py
        scope: TeamViewSet.get_queryset
        find: self.request.organiser.teams.all()
        put: Team.objects.all()
    route: GET /api/organisers/{organiser}/teams/
    requests:
      - outsider GET /api/organisers/marine/teams/
    shows: Polar board
  - name: invitation-of-the-team
    edits:
      - file: pretalx/api/views/team.py
        scope: TeamViewSet.delete_invite
        find: get_object_or_404(TeamInvite, pk=invite_id, team=team)
        put: get_object_or_404(TeamInvite, pk=invite_id)
    route: DELETE /api/organisers/{organiser}/teams/{id}/invites/{invite_id}/
    requests:
      - outsider DELETE /api/organisers/marine/teams/5/invites/1/
  - name: removed-member-is-the-teams
    excluded: Removing a person from a team that they are not in takes nothing from them, and the reply is empty.

  # What a team may refer to.
  - name: team-foreign-event
    edits:
      - file: pretalx/api/serializers/team.py
        scope: TeamSerializer
        find: Event.objects.none()
        put: Event.objects.all()
    route: PATCH /api/organisers/{organiser}/teams/{id}/
    input: limit_events
    requests:
      - 'outsider PATCH /api/organisers/marine/teams/6/ {"limit_events": ["glacier"]}'
  - name: team-foreign-track
    edits:
      - file: pretalx/api/serializers/team.py
        scope: TeamSerializer
        find: Track.objects.none()
        put: Track._base_manager.all()
    route: PATCH /api/organisers/{organiser}/teams/{id}/
    input: limit_tracks
    requests:
      - 'outsider PATCH /api/organisers/marine/teams/6/ {"limit_tracks": [1]}'
  - name: team-foreign-member
    edits:
      - file: pretalx/api/serializers/team.py
        scope: TeamSerializer
        find: User.objects.none()
        put: User.objects.all()
    route: PATCH /api/organisers/{organiser}/teams/{id}/
    input: members
    requests:
      - 'outsider PATCH /api/organisers/marine/teams/6/ {"members": ["CALLER"]}'
  - name: team-foreign-invitation
    edits:
      - file: pretalx/api/serializers/team.py
        scope: TeamSerializer
        find: TeamInvite.objects.none()
        put: TeamInvite.objects.all()
    route: PATCH /api/organisers/{organiser}/teams/{id}/
    input: invites
    requests:
      - 'outsider PATCH /api/organisers/marine/teams/6/ {"invites": [1]}'
  - name: lists-of-references-at-request-time
    excluded: The serializers narrow each list of references again for a request, but on the outer field, which never reads it.
