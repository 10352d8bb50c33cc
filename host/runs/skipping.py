"""Leaving webhooks out of a plan, where they cannot be reached."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from host.cycle.report import Notice
from host.errors import InputError
from host.policy.model import Policy, Profile
from host.runs.scene import Scene
from webhook_sdk.conform import suggest

# This says what a real run does and the plan cannot show, by the field of a profile that lists the
# webhook.
_UNSEEN = {
    "deschedule": "evict other pods",
    "balance": "evict other pods",
    "vetoes": "evict fewer pods",
    "rankers": "prefer other pods",
}


def check_registered(flag: str, names: Iterable[str], policies: Iterable[Policy]) -> None:
    """Raises InputError if the flag names a webhook that no policy registers."""
    known = {webhook.name for policy in policies for webhook in policy.document.webhooks}
    for name in names:
        if name not in known:
            advice = suggest(name, known) if known else "the policy registers none"
            raise InputError(f"{flag}: there is no webhook {name!r}; {advice}")


def without_webhooks(scene: Scene, names: Collection[str]) -> Scene:
    """Returns the scene without the named webhooks.

    Each report of the new scene says what was left out.
    """
    skipped = {hook.name for hook in scene.policy.document.webhooks if hook.name in names}
    notices = tuple(
        Notice(
            profile=profile.name,
            strategy=step.name,
            message=f"this webhook was left out (--skip-webhook), so a real run may {unseen}",
        )
        for profile in scene.policy.profiles
        for field, unseen in _UNSEEN.items()
        for step in getattr(profile, field)
        if step.name in skipped
    )
    profiles = tuple(_without(profile, skipped) for profile in scene.policy.profiles)
    return replace(scene, policy=replace(scene.policy, profiles=profiles), caveats=notices)


def _without(profile: Profile, names: Collection[str]) -> Profile:
    return replace(
        profile,
        deschedule=tuple(step for step in profile.deschedule if step.name not in names),
        balance=tuple(step for step in profile.balance if step.name not in names),
        vetoes=tuple(step for step in profile.vetoes if step.name not in names),
        rankers=tuple(step for step in profile.rankers if step.name not in names),
    )
