"""A preview can send a webhook's calls to another URL, such as that of a local build."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from msgspec.structs import replace as with_fields

from host.cycle.report import Notice
from host.errors import InputError
from host.net.urls import origin, url_problem
from host.policy.model import AllTeams, Policy, Step
from host.policy.teams import ALL_TEAMS, is_team
from host.policy.webhooks import Webhook
from host.runs.scene import Scene
from host.text import counted
from webhook_sdk import ArgumentError

# These were issued for the registered address, so no other address may be sent or judged by them.
_NO_CREDENTIALS = dict.fromkeys(("token_file", "cert_file", "key_file", "ca_file", "ca_bundle"), "")


def redirected_webhooks(policy: Policy, urls: Mapping[str, str]) -> dict[str, Webhook]:
    """The registrations that `urls` names, each at its new URL. Raises InputError."""
    named = (webhook for webhook in policy.document.webhooks if webhook.name in urls)
    return {webhook.name: _at_url(webhook, urls[webhook.name]) for webhook in named}


def _at_url(webhook: Webhook, url: str) -> Webhook:
    flag = f"--webhook-url {webhook.name}"
    if webhook.role:
        raise InputError(
            f"{flag}: a preview never calls a {webhook.role} webhook; "
            f"try it with `descheduler-sdk test --url URL --{webhook.role}`"
        )
    try:
        return with_fields(webhook, url=url, service=None, **_NO_CREDENTIALS)
    except ArgumentError as error:
        raise InputError(f"{flag}: {error}") from None


def with_webhooks(scene: Scene, webhooks: Mapping[str, Webhook]) -> Scene:
    """Replaces the registrations of the same names, and has each report of the scene say so."""
    if not webhooks:
        return scene
    enabled: set[str] = set()

    def redirect(steps: tuple[Step, ...]) -> tuple[Step, ...]:
        enabled.update(step.name for step in steps)
        return tuple(replace(step, target=webhooks.get(step.name, step.target)) for step in steps)

    profiles = tuple(
        replace(
            profile,
            deschedule=redirect(profile.deschedule),
            balance=redirect(profile.balance),
            vetoes=redirect(profile.vetoes),
            rankers=redirect(profile.rankers),
        )
        for profile in scene.policy.profiles
    )
    notices = (_notice(webhook, enabled=name in enabled) for name, webhook in webhooks.items())
    policy = replace(scene.policy, profiles=profiles)
    return replace(scene, policy=policy, caveats=(*scene.caveats, *notices))


def with_teams_redirected(scene: Scene, urls: Mapping[str, str], skipped: Collection[str]) -> Scene:
    """Gives TeamStrategies another URL or leaves them out, since a laptop can seldom reach pods.

    Skipping ALL_TEAMS leaves out all that have no URL. Raises InputError.
    """
    if not (profile := scene.policy.teams_profile):
        return scene
    urls = {name: url for name, url in urls.items() if is_team(name)}
    teams = {team.label: team for team in scene.snapshot.team_strategies}
    for name in sorted({*urls, *filter(is_team, skipped)} - teams.keys()):
        raise InputError(f"there is no TeamStrategy {name!r}")
    for name, url in urls.items():
        if problem := url_problem(url):
            raise InputError(f"--webhook-url {name}: {problem}")
    left_out = teams.keys() - urls.keys() if ALL_TEAMS in skipped else teams.keys() & skipped
    notices = [f"{name} is called at {origin(url)} (--webhook-url)" for name, url in urls.items()]
    if left_out:
        count = counted(len(left_out), "TeamStrategy object")
        notices.append(f"{count} left out (--skip-webhook), so a real run may evict other pods")
    redirected = replace(profile, balance=(replace(profile.balance[0], target=AllTeams(urls)),))
    profiles = tuple(redirected if each is profile else each for each in scene.policy.profiles)
    kept = tuple(team for name, team in teams.items() if name not in left_out)
    return replace(
        scene,
        policy=replace(scene.policy, profiles=profiles),
        snapshot=replace(scene.snapshot, team_strategies=kept),
        caveats=(*scene.caveats, *(Notice(message=message) for message in notices)),
    )


def _notice(webhook: Webhook, *, enabled: bool) -> Notice:
    message = (
        f"its calls go to {origin(webhook.url)} (--webhook-url), "
        "with no token or certificate from the policy"
        if enabled
        else "no profile enables this webhook, so --webhook-url has no effect"
    )
    return Notice(profile="", strategy=webhook.name, message=message)
