"""Noticing a pause between runs. A cycle does not rely on this: it reads the ledger itself."""

import asyncio
import math
import time
from contextlib import suppress

from host.cluster.pause import Pause
from host.cycle.wakeup import PAUSED, RESUMED
from host.errors import ClusterError
from host.kube.client import ApiClient
from host.kube.pausing import PauseSwitch
from host.logs import log, surviving
from host.service.policy_file import PolicyFile

POLL_SECONDS = 1


class PauseWatch:
    """Polls for a pause. A watch would send the whole ledger, or need another permission."""

    def __init__(self, client: ApiClient, policies: PolicyFile) -> None:
        self._client, self._policies = client, policies
        self.current: Pause | None = None
        self._as_of = self._taken = -math.inf

    def switch(self) -> PauseSwitch:
        """Raises InputError if the policy has no ledger."""
        return PauseSwitch(self._client, self._policies.current.document.safety)

    async def run(self) -> None:
        while True:
            with surviving("watching for a pause"):
                await self.refresh()
            await asyncio.sleep(POLL_SECONDS)

    async def refresh(self) -> None:
        """A failure keeps what was known. The next cycle meets it too, and reports it."""
        asked, has_ledger = time.monotonic(), self._policies.current.document.safety.ledger
        with suppress(ClusterError):
            self.note(await self.switch().read() if has_ledger else None, asked)

    def note(self, pause: Pause | None, as_of: float) -> None:
        if as_of < self._as_of:
            return
        if pause != self.current:
            log.warning("evictions are %s", pause or "no longer paused")
        self.current, self._as_of = pause, as_of

    def take_news(self) -> set[str]:
        """Each reading counts, and not only a change: a cycle may have seen a pause between two."""
        is_new, self._taken = self._as_of > self._taken, self._as_of
        return {PAUSED if self.current else RESUMED} if is_new else set()
