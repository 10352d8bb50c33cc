"""Loading a policy: a path gives a Policy, or an error with the file, line and key."""

from collections.abc import Iterable
from dataclasses import replace as with_changes
from pathlib import Path

from msgspec.structs import replace

from host.errors import InputError
from host.files.yaml_documents import Document
from host.policy.advice import advise
from host.policy.catalog import Catalog
from host.policy.document import API_VERSION, PolicyDocument
from host.policy.draining import GUARD, drain_profile
from host.policy.keys import PolicyConformer
from host.policy.model import Drain, Policy
from host.policy.moves import Moves
from host.policy.prices import Prices
from host.policy.profiles import ProfileResolver
from host.policy.unwrapping import find_policy, key_ignoring_case
from webhook_sdk.conform import ConformError, Problem

_MOST_SHOWN = 50


def load_policy(path: str, catalog: Catalog | None = None) -> Policy:
    """Reads and checks the policy, and resolves its names. Raises InputError."""
    found = find_policy(path)
    source = found.document
    if key := old_format_key(source):
        message = (
            f"this is the v1alpha1 format; `descheduler-host convert {path}` prints the current one"
        )
        raise InputError(source.locate(Problem((key,), message)))
    notes = []
    if found.from_helm and "profiles" not in source.value:
        notes.append(
            Problem((), "has no profiles; those that the chart would add are not known here")
        )
    return build_policy(source, catalog or Catalog(), Path(path).parent, notes)


def load_document(path: str) -> PolicyDocument:
    """Reads the policy without resolving names, so no plugin is needed. Raises InputError."""
    return _conformed(find_policy(path).document, PolicyConformer())


def old_format_key(source: Document) -> str | None:
    """The key that shows a policy to be v1alpha1, if it is."""
    version_key = key_ignoring_case(source.value, "apiVersion")
    if source.value.get(version_key) == "descheduler/v1alpha1":
        return version_key
    key = key_ignoring_case(source.value, "strategies")
    return key if source.value.get(key) else None


def build_policy(
    source: Document, catalog: Catalog, folder: Path, notes: Iterable[Problem] = ()
) -> Policy:
    conformer = PolicyConformer()
    document = _conformed(source, conformer)
    resolver = ProfileResolver(source, document, catalog)
    profiles = [
        resolver.resolve(p, ("profiles", index)) for index, p in enumerate(document.profiles)
    ]
    guard = [drain_profile(resolver, document, GUARD)] if document.moves.guard_drains else []
    teams = resolver.for_teams(profiles)
    if resolver.errors:
        raise InputError(*located(source, resolver.errors))
    warnings = [
        Problem(path, "this key is repeated; the last one wins") for path in source.repeated_keys
    ]
    warnings += [*notes, *conformer.warnings, *resolver.warnings]
    warnings += advise(source.value, document, profiles)
    return Policy(
        document, (*guard, *profiles, *teams), tuple(located(source, warnings)), folder.absolute()
    )


def load_drain_policy(path: str | None, catalog: Catalog, drain: Drain, ledger: str) -> Policy:
    """The policy at `path`, or the defaults, with one profile that drains. Raises InputError."""
    folder = Path(path or "").parent
    return build_drain_policy(source_or_defaults(path), catalog, folder, drain, ledger)


def source_or_defaults(path: str | None) -> Document:
    return find_policy(path).document if path else Document("", {"apiVersion": API_VERSION})


def build_drain_policy(
    source: Document, catalog: Catalog, folder: Path, drain: Drain, ledger: str
) -> Policy:
    written = _conformed(source, PolicyConformer())
    if ledger == written.safety.ledger:
        raise InputError(f"a drain needs a ledger of its own, and {ledger} is the policy's")
    resolver = ProfileResolver(source, written, catalog)
    profile = drain_profile(
        resolver, written, with_changes(drain, service_ledger=written.safety.ledger)
    )
    if resolver.errors:
        raise InputError(*located(source, resolver.errors))
    document = replace(
        written,
        safety=replace(written.safety, ledger=ledger),
        prices=Prices(),
        moves=Moves(surge="Always", timeout=written.moves.timeout),
    )
    return Policy(document, (profile,), (), folder.absolute())


def _conformed(source: Document, conformer: PolicyConformer) -> PolicyDocument:
    try:
        return conformer.convert(source.value, PolicyDocument)
    except ConformError as error:
        raise InputError(*located(source, error.problems)) from None


def located(source: Document, problems: Iterable[Problem]) -> list[str]:
    ordered = sorted(dict.fromkeys(problems), key=lambda problem: source.line(problem.path))
    lines = [source.locate(problem) for problem in ordered[:_MOST_SHOWN]]
    if more := len(ordered) - len(lines):
        lines.append(f"{source.name}: and {more:,} more")
    return lines
