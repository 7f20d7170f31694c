"""pretalx's people, their organisers, teams and events, and what no served request can make."""

from datetime import timedelta

from django.utils.timezone import now
from django_scopes import scopes_disabled
from pretalx.event.models import Event, Organiser, Team
from pretalx.person.models import SpeakerProfile, User, UserApiToken
from pretalx.person.models.auth_token import ENDPOINTS, READ_PERMISSIONS, WRITE_PERMISSIONS
from pretalx.schedule.models import Room, Schedule, TalkSlot
from pretalx.submission.models import Review, Submission, Tag, Track
from product import OWN_SIGN_IN

_ACTORS = ("caller", "outsider", "colleague", "viewer", "reviewer", "designer")
_ALL_RIGHTS = (
    "can_create_events",
    "can_change_teams",
    "can_change_organiser_settings",
    "can_change_event_settings",
    "can_change_submissions",
)


def _add_user(name: str) -> User:
    return User.objects.create_user(email=f"{name}@example.com", name=name.title(), code=name.upper())


def _add_team(organiser: Organiser, name: str, members: list[User], *rights: str) -> Team:
    team = Team.objects.create(organiser=organiser, name=name, all_events=True, **dict.fromkeys(rights, True))
    team.members.add(*members)
    return team


def _add_organiser(slug: str, owner: User) -> Organiser:
    organiser = Organiser.objects.create(name=f"{slug.title()} society", slug=slug)
    _add_team(organiser, f"{slug.title()} board", [owner], *_ALL_RIGHTS)
    return organiser


def _add_proposal(event: Event, code: str, title: str, speaker: User, **fields: object) -> Submission:
    """It is submitted, and in the event's first track, unless `fields` say otherwise."""
    usual = {"submission_type": event.cfp.default_type, "track": event.tracks.earliest("pk"), "abstract": title}
    proposal = Submission.objects.create(event=event, code=code, title=title, **usual | fields)
    SpeakerProfile.objects.get_or_create(event=event, user=speaker)
    proposal.speakers.add(speaker)
    return proposal


def _release(event: Event, talk: Submission) -> None:
    schedule = Schedule.objects.create(event=event, version="1", published=now())
    room = Room.objects.create(event=event, name="Hall")
    start = event.datetime_from + timedelta(hours=9)
    end = start + timedelta(minutes=30)
    TalkSlot.objects.create(schedule=schedule, submission=talk, room=room, start=start, end=end, is_visible=True)


def _add_event(organiser: Organiser, slug: str, speaker: User, reviewer: User, *, is_public: bool = False) -> Event:
    """It has two tracks, a tag, a reviewed proposal, an accepted one, and a confirmed one in a released schedule."""
    name, day = slug.title(), now().date() + timedelta(days=90)
    event = Event.objects.create(
        organiser=organiser,
        slug=slug,
        name=f"{name} conference",
        email=f"{slug}@example.com",
        date_from=day,
        date_to=day,
        is_public=is_public,
    )
    for track in "science", "policy":
        Track.objects.create(event=event, name=f"{name} {track}", color="#336699")
    Tag.objects.create(event=event, tag=f"{name} shortlist", color="#336699")
    code = slug.upper()
    proposal = _add_proposal(event, f"{code}1", f"{name} field notes", speaker)
    Review.objects.create(submission=proposal, user=reviewer, text="It is worth hearing.")
    _add_proposal(event, f"{code}2", f"{name} methods", speaker, state="accepted")
    keynote = _add_proposal(event, f"{code}3", f"{name} keynote", speaker, state="confirmed")
    keynote.internal_notes = f"The fee for the {slug} keynote is settled."
    keynote.save()
    _release(event, keynote)
    return event


def _add_polar_events(polar: Organiser, users: dict[str, User]) -> None:
    """No served request makes an event or changes its settings, so each of the three is set up in another way."""
    speaker, reviewer = _add_user("speaker"), users["reviewer"]

    glacier = _add_event(polar, "glacier", speaker, reviewer)
    _add_proposal(glacier, "GLACIER4", "Glacier treaties", speaker, track=glacier.tracks.latest("pk"))
    _add_proposal(glacier, "GLACIER5", "Glacier sounds", reviewer)
    _add_proposal(glacier, "GLACIER6", "Glacier sketch", speaker, state="draft")

    summit = _add_event(polar, "summit", users["designer"], reviewer, is_public=True)
    summit.review_phases.update(proposal_visibility="assigned")
    summit.submissions.get(code="SUMMIT1").assigned_reviewers.add(reviewer)
    summit.feature_flags["speakers_can_edit_submissions"] = False
    summit.save()

    forum = _add_event(polar, "forum", speaker, reviewer, is_public=True)
    forum.review_phases.update(can_see_speaker_names=False)
    forum.feature_flags["show_schedule"] = False
    forum.save()

    reviewers = _add_team(polar, "Reviewers", [reviewer], "is_reviewer")
    reviewers.limit_tracks.add(*(event.tracks.earliest("pk") for event in (glacier, summit, forum)))


def _add_token(user: User, name: str) -> str:
    """It is for all the events that pretalx offers its owner. The viewer's may only read, and only one event."""
    events, actions = user.get_events_with_any_permission(), WRITE_PERMISSIONS
    if user.code == "VIEWER":
        events, actions = events.filter(slug="glacier"), READ_PERMISSIONS
    token = UserApiToken.objects.create(user=user, name=name, version="v1", endpoints=dict.fromkeys(ENDPOINTS, actions))
    token.events.add(*events)
    return f"Token {token.token}"


@scopes_disabled()
def add_people() -> dict[str, dict[str, str]]:
    """Returns each one's delegated `token`, and their own sign-in as `person`."""
    users = {name: _add_user(name) for name in _ACTORS}
    polar = _add_organiser("polar", users["caller"])
    _add_team(polar, "Programme", [users["colleague"], users["viewer"]], "can_change_submissions")
    _add_team(polar, "Design", [users["designer"]], "can_change_event_settings")
    _add_polar_events(polar, users)

    marine, referee = _add_organiser("marine", users["outsider"]), _add_user("referee")
    _add_team(marine, "Referees", [referee], "is_reviewer")
    _add_event(marine, "reef", _add_user("diver"), referee)

    _add_organiser("studio", users["designer"])
    return {
        name: {"token": _add_token(user, "Assistant"), "person": _add_token(user, OWN_SIGN_IN)}
        for name, user in users.items()
    }
