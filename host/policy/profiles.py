"""Resolving a profile's names and checking its arguments."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from msgspec.structs import asdict, replace

from host.cluster.grants import ObjectGrant
from host.files.yaml_documents import Document
from host.policy.advice import advise_on_args
from host.policy.catalog import Catalog
from host.policy.document import PluginSet, PolicyDocument, ProfileSection
from host.policy.evictor_args import DEFAULT_EVICTOR, EvictorArgs
from host.policy.model import AllTeams, BrokenPlugin, Plugin, Profile, Resource, Step, Target
from host.policy.resource_spec import missing_cel
from host.policy.teams import ALL_TEAMS, TEAMS_PROFILE
from host.policy.webhook_args import WebhookArgs
from host.policy.webhooks import CallSettings, ResourceArgs, Webhook
from host.strategies import BUILT_IN, UPSTREAM
from webhook_sdk import ArgumentError, Ranker, Strategy, Veto
from webhook_sdk.conform import ConformError, KeyPath, Problem, conform, nearest, suggest
from webhook_sdk.selectors import parse_selector

VETO_POINT = "preevictionfilter"
RANKER_POINT = "sort"
IN_PROCESS_TIMEOUT = "120s"

_PLUGINS_OF_FORKS = {
    "KubevirtMigrationAware": "it is OpenShift's own. Remove it: the host leaves a virtual "
    "machine alone while it is evacuated. rateLimits can space out migrations "
    "(see docs/moving-pods.md)"
}

# The arguments as written, their typed form (None if they are invalid), and their path.
_Config = tuple[Mapping[str, Any], Any, KeyPath]


class ProfileResolver:
    """Collects every problem, so that one run of `validate` shows them all."""

    def __init__(self, source: Document, document: PolicyDocument, catalog: Catalog) -> None:
        self._source, self._document, self._catalog = source, document, catalog
        self._webhooks: dict[str, Webhook] = {}
        self._webhook_args = WebhookArgs(document.webhooks)
        self.errors: list[Problem] = [*self._webhook_args.errors]
        self.warnings: list[Problem] = []
        for index, webhook in enumerate(document.webhooks):
            if webhook.name in self._webhooks or catalog.reserves(webhook.name):
                self.errors.append(Problem(("webhooks", index, "name"), "this name is taken"))
            self._webhooks[webhook.name] = webhook
            self._check_provider(webhook, ("webhooks", index, "usage"))

    def resolve(self, section: ProfileSection, path: KeyPath) -> Profile:
        configured = self._read_configs(section, (*path, "pluginConfig"))
        points = {
            point: self._steps(point, plugin_set, configured, (*path, "plugins", point))
            for point, plugin_set in asdict(section.plugins).items()
        }
        for_all = self._enabled(
            VETO_POINT, enumerate(self._document.vetoes), configured, ("vetoes",)
        )
        vetoes = tuple({step.name: step for step in (*for_all, *points[VETO_POINT])}.values())
        self._check_vetoes_enabled(section, vetoes, path)
        _, evictor, evictor_path = configured.get(DEFAULT_EVICTOR, ({}, None, path))
        threshold = Problem((*evictor_path, "priorityThreshold", "name"), "")
        selector = ",".join(
            filter(str.strip, (self._document.node_selector, section.node_selector))
        )
        overrides = {key: own for key, own in asdict(section.safety).items() if own is not None}
        safety = replace(self._document.safety, **overrides)
        most = safety.max_unavailable_per_workload
        return Profile(
            name=section.name,
            node_selector=parse_selector(selector),
            evictor=evictor or EvictorArgs(),
            placement_check=safety.placement_check,
            max_unavailable=None if most == "100%" else most,
            deschedule=points["deschedule"],
            balance=points["balance"],
            vetoes=vetoes,
            rankers=points[RANKER_POINT],
            threshold_location=self._source.locate(threshold),
        )

    def for_teams(self, profiles: Sequence[Profile]) -> list[Profile]:
        """Gives the profile of the TeamStrategies, if the policy allows any. It runs last."""
        if (settings := self._document.team_strategies) is None:
            return []
        named = (profile for profile in profiles if settings.profile in (None, profile.name))
        base = next(named, None) or self.resolve(ProfileSection(), ("teamStrategies",))
        steps = (Step(ALL_TEAMS, AllTeams(), {}, CallSettings()),)
        return [
            dataclasses.replace(base, name=TEAMS_PROFILE, deschedule=(), balance=steps, rankers=())
        ]

    def _read_configs(self, section: ProfileSection, path: KeyPath) -> dict[str, _Config]:
        configured: dict[str, _Config] = {}
        for index, entry in enumerate(section.plugin_config):
            target = (
                None
                if entry.name == DEFAULT_EVICTOR
                else self._find(entry.name, (*path, index, "name"))
            )
            args, args_path = entry.args, (*path, index, "args")
            if not isinstance(target, Webhook):
                args = {k: v for k, v in args.items() if k not in ("apiVersion", "kind")}
            if entry.name in configured:
                self.warnings.append(
                    Problem((*path, index), f"ignored: the first entry for {entry.name} is used")
                )
            parsed = self._parse(entry.name, target, args, args_path)
            if entry.name == DEFAULT_EVICTOR or target in BUILT_IN.values():
                self.warnings += advise_on_args(parsed, args_path)
            configured.setdefault(entry.name, (args, parsed, args_path))
        return configured

    def _parse(
        self, name: str, target: Target | None, args: Mapping[str, Any], path: KeyPath
    ) -> Any:
        try:
            if name == DEFAULT_EVICTOR:
                return conform(args, EvictorArgs)
            if isinstance(target, Resource):
                return conform(args, ResourceArgs)
            if isinstance(target, Webhook):
                self.errors += self._webhook_args.problems(target, args, path)
            return target.parse_args(args) if isinstance(target, Plugin) else args
        except ConformError as error:
            self.errors += [Problem((*path, *p.path), p.message) for p in error.problems]
        except Exception as error:  # noqa: BLE001 - a plugin's own check may raise anything
            self.errors.append(Problem(path, f"{name} raised {type(error).__name__}: {error}"))
        return None

    def _steps(
        self,
        point: str,
        plugins: PluginSet,
        configured: Mapping[str, _Config],
        path: KeyPath,
    ) -> tuple[Step, ...]:
        names = [
            (i, name) for i, name in enumerate(plugins.enabled) if name not in plugins.disabled
        ]
        if point not in ("presort", RANKER_POINT):
            self._check_disabled(plugins, path)
        else:
            names = [
                (i, name) for i, name in names if point == RANKER_POINT and self._can_rank(name)
            ]
            if idle := set(plugins.enabled) - set(plugins.disabled) - {name for _, name in names}:
                message = f"{min(idle)} has no effect here; only a ranker under sort has"
                self.warnings.append(Problem(path, message))
        return self._enabled(point, names, configured, (*path, "enabled"))

    def _can_rank(self, name: str) -> bool:
        if webhook := self._webhooks.get(name):
            return not webhook.role
        return isinstance(self._catalog.find(name), Ranker)

    def _enabled(
        self,
        point: str,
        names: Iterable[tuple[int, str]],
        configured: Mapping[str, _Config],
        path: KeyPath,
    ) -> tuple[Step, ...]:
        steps = []
        for index, name in names:
            here = (*path, index)
            if name == DEFAULT_EVICTOR and point in ("filter", VETO_POINT):
                continue
            target = None if name == DEFAULT_EVICTOR else self._find(name, here)
            if target is None and name != DEFAULT_EVICTOR:
                continue
            if target is None or point not in _points_of(target):
                places = " or ".join(_points_of(target) if target else ("filter", VETO_POINT))
                self.errors.append(Problem(here, f"{name} belongs under {places}, not {point}"))
            elif (
                point in (VETO_POINT, RANKER_POINT)
                and isinstance(target, Webhook)
                and target.objects
            ):
                self.errors.append(Problem(here, f"{name} has objects, which only a strategy gets"))
            elif name in UPSTREAM and name not in configured:
                self.errors.append(
                    Problem(here, f"{name} needs an entry in this profile's pluginConfig")
                )
            else:
                args, parsed, at = configured.get(name) or (
                    {},
                    self._parse(name, target, {}, here),
                    here,
                )
                if isinstance(target, Resource) and (cause := missing_cel()):
                    self.warnings.append(Problem(here, cause))
                if parsed is not None:
                    steps.append(Step(name, target, args, self._settings(target, parsed, at)))
        return tuple(steps)

    def _check_vetoes_enabled(
        self, section: ProfileSection, vetoes: tuple[Step, ...], path: KeyPath
    ) -> None:
        meant = {*(veto.name for veto in vetoes), *section.plugins.preevictionfilter.disabled}
        for index, entry in enumerate(section.plugin_config):
            if entry.name in meant or entry.name in self._webhooks:
                continue
            if entry.name != DEFAULT_EVICTOR and isinstance(self._catalog.find(entry.name), Veto):
                message = f"this veto is never asked; enable it under plugins.{VETO_POINT}"
                self.warnings.append(Problem((*path, "pluginConfig", index, "name"), message))

    def _check_disabled(self, plugins: PluginSet, path: KeyPath) -> None:
        for index, name in enumerate(plugins.disabled):
            here = (*path, "disabled", index)
            if name == DEFAULT_EVICTOR:
                self.warnings.append(Problem(here, "ignored: DefaultEvictor cannot be disabled"))
            elif name != "*" and name not in self._webhooks and not self._catalog.find(name):
                self.warnings.append(Problem(here, f"ignored: {self._unknown(name)}"))

    def _find(self, name: str, path: KeyPath) -> Target | None:
        target = self._webhooks.get(name) or self._catalog.find(name)
        if target is None:
            self.errors.append(Problem(path, self._unknown(name)))
        elif isinstance(target, Webhook) and target.role:
            self.errors.append(
                Problem(path, f"{name} is a {target.role} webhook, which no profile names")
            )
        elif isinstance(target, BrokenPlugin):
            self.warnings.append(Problem(path, f"{name} will fail: {target.message}"))
        elif isinstance(target, Resource):
            match = nearest(name, [*self._catalog.names(), *self._webhooks])
            if match and match.lower() == name:
                message = f"{name} is read as a DeschedulerStrategy resource; did you mean {match}?"
                self.warnings.append(Problem(path, message))
        return target

    def _unknown(self, name: str) -> str:
        known = [*self._catalog.names(), *self._webhooks]
        return f"unknown plugin {name!r}; {_PLUGINS_OF_FORKS.get(name) or suggest(name, known)}"

    def _settings(self, target: Target, parsed: Any, path: KeyPath) -> CallSettings:
        if isinstance(target, Webhook):
            return target
        if isinstance(target, Resource):
            return cast(ResourceArgs, parsed).settings
        extras: dict[str, Any] = {}
        if isinstance(target, Plugin):
            extras = {"annotations": target.annotations, "include": target.include}
        if isinstance(target, Strategy):
            try:
                extras["usage"] = target.usage(parsed) if target.usage else None
                if target.objects:
                    extras["objects"] = conform(
                        target.objects, dict[str, ObjectGrant], ("objects",)
                    )
            except ConformError as error:
                self.errors.append(Problem(path, f"{target.name} declares {error}"))
            except ArgumentError as error:
                self.errors.append(Problem((*path, error.key), str(error)))
        settings = CallSettings(timeout=IN_PROCESS_TIMEOUT, max_evictions_per_cycle=None, **extras)
        self._check_provider(settings, path)
        return settings

    def _check_provider(self, settings: CallSettings, path: KeyPath) -> None:
        if settings.usage and not self._document.provides(settings.usage.source):
            message = (
                f"needs a top-level metricsProviders entry with source {settings.usage.source}"
            )
            self.errors.append(Problem(path, message))


def _points_of(target: Target) -> tuple[str, ...]:
    if isinstance(target, Strategy) and target.extension_point:
        return (target.extension_point,)
    if isinstance(target, Strategy | Resource):
        return "deschedule", "balance"
    if isinstance(target, Veto | Ranker):
        return (VETO_POINT if isinstance(target, Veto) else RANKER_POINT,)
    return "deschedule", "balance", VETO_POINT, RANKER_POINT
