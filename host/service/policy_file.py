"""The policy in force, which follows its file."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from host.errors import InputError
from host.logs import log, surviving
from host.policy.catalog import Catalog
from host.policy.loading import load_policy
from host.policy.model import Policy
from host.policy.unwrapping import MAX_POLICY_BYTES
from host.text import printable

POLL_SECONDS = 0.5

T = TypeVar("T")


@dataclass
class _Version:
    policy: Policy
    # Why it did not suit the cluster when it was last tried.
    errors: list[str] = field(default_factory=list)


class PolicyFile:
    """Reloads the policy when the file's content changes, by an edit or by a swapped link."""

    def __init__(self, path: str, catalog: Catalog) -> None:
        self._path, self._catalog = path, catalog
        self._loaded = self._seen = self._content()
        # The last policy that was found to suit the cluster, and all that were loaded after it.
        self._versions = [_Version(self._load())]
        self._file_errors: list[str] = []

    @property
    def current(self) -> Policy:
        versions = self._versions[::-1]
        return next((version for version in versions if not version.errors), versions[0]).policy

    @property
    def errors(self) -> list[str]:
        return self._file_errors or self._versions[-1].errors

    def newest_suitable(self, prepare: Callable[[Policy], T]) -> T:
        """What `prepare` gives for the newest policy for which it raises no InputError.

        Some faults show only against the cluster, and may be mended there, so each run asks anew.
        """
        faults = []
        for index, version in reversed(list(enumerate(self._versions))):
            try:
                prepared = prepare(version.policy)
            except InputError as error:
                faults.append(error)
                if version.errors != (lines := _lines(error)) and index:
                    _log_invalid(lines)
                version.errors = lines
            else:
                version.errors = []
                del self._versions[:index]
                return prepared
        raise faults[0]

    @contextmanager
    def following(self) -> Iterator[None]:
        done = threading.Event()

        def follow() -> None:
            while not done.wait(POLL_SECONDS):
                with surviving("following the policy file"):
                    self.poll()

        threading.Thread(target=follow, name="policy", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def poll(self) -> None:
        """Reloads the policy if the file has changed.

        Content counts once it has been seen twice: half a file could lack its limits.
        """
        content, previous = self._content(), self._seen
        self._seen = content
        if content != previous or content == self._loaded:
            return
        try:
            policy = self._load()
        except InputError as error:
            self._loaded, self._file_errors = content, _lines(error)
            _log_invalid(self._file_errors)
            return
        if self._content() == content:
            self._versions.append(_Version(policy))
            self._loaded, self._file_errors = content, []
            log.info("the policy was reloaded")

    def _load(self) -> Policy:
        policy = load_policy(self._path, self._catalog)
        for warning in policy.warnings:
            log.warning("%s", warning)
        return policy

    def _content(self) -> bytes | None:
        path = Path(self._path)
        try:
            if self._path == "-" or not path.is_file():  # A pipe can be read only once.
                return None
            with path.open("rb") as file:
                return file.read(MAX_POLICY_BYTES + 1)
        except OSError:
            return None


def _lines(error: InputError) -> list[str]:
    return [printable(line) for line in error.args]


def _log_invalid(lines: list[str]) -> None:
    for line in lines:
        log.error("the new policy is invalid, so the last good one stays: %s", line)
