"""What to make of keys that the policy format does not have."""

from collections.abc import Iterator

from msgspec.structs import fields

from host.policy.document import Plugins, PolicyDocument, ProfileSection
from host.policy.evictor_args import DEFAULT_EVICTOR, EvictorArgs
from host.policy.safety import Safety
from host.strategies import BUILT_IN
from webhook_sdk import Args
from webhook_sdk.conform import Conformer, KeyPath, Problem, nearest

_DOCUMENTED_SPELLINGS = ("preEvictionFilter",)


class PolicyConformer(Conformer):
    """Forgives letter case, and in upstream's sections unknown keys, with a warning."""

    def __init__(self) -> None:
        super().__init__()
        self.warnings: list[Problem] = []

    def unknown_key(self, path: KeyPath, known: list[str], record: type) -> str | None:
        key = str(path[-1])
        for name in known:
            if name.lower() == key.lower():
                if key not in _DOCUMENTED_SPELLINGS:
                    self.warnings.append(Problem(path, f"read as {name}; spell it that way"))
                return name
        if issubclass(record, Args) or record.__module__.startswith("webhook_sdk"):
            super().unknown_key(path, known, record)
        else:
            self.warnings.append(Problem(path, f"unknown key, ignored; {_advice(key, known)}"))
        return None


def _advice(key: str, known: list[str]) -> str:
    for record, place in _places():
        if any(key.lower() == field.encode_name.lower() for field in fields(record)):
            return f"it belongs {place}"
    match = nearest(key, known)
    return f"did you mean {match}?" if match else f"the keys here are {', '.join(known)}"


def _places() -> Iterator[tuple[type, str]]:
    yield PolicyDocument, "at the top level"
    yield Safety, "under safety"
    yield ProfileSection, "in a profile"
    yield Plugins, "under a profile's plugins"
    yield EvictorArgs, f"under args of {DEFAULT_EVICTOR}, in a profile's pluginConfig"
    for strategy in BUILT_IN.values():
        yield (
            strategy.args_type,
            f"under args of a strategy such as {strategy.name}, in pluginConfig",
        )
