"""A drain for people: a live table on a terminal, and plain lines elsewhere."""

import sys
import time
from collections import Counter
from contextlib import ExitStack

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from host.cycle.events import Event, GaveUp, Moved, Warned
from host.output.console import Screen
from host.output.formats import as_json
from host.runs.drain.status import DrainStatus, NodeStatus
from host.text import counted, printable

MOST_NODES_SHOWN, MOST_PODS_SHOWN = 12, 5
# In plain lines, what the drain waits for is repeated this often.
REMINDER_SECONDS = 10

_BEGUN = {
    "Surge": "its replacement starts first",
    "Migrate": "a webhook migrates it",
    "Evacuate": "its operator moves it",
}
_PLANNED = {
    "Surge": "after a replacement is Ready",
    "Evict": "by eviction",
    "Migrate": "by migration",
    "Evacuate": "by evacuation",
}


class DrainDisplay(ExitStack):
    """Shows a drain's progress.

    With JSON, only the context goes to standard error, and only the result to standard output.
    """

    def __init__(self, output: str) -> None:
        super().__init__()
        self._as_json, self._screen = output == "json", Screen()
        self._live: Live | None = None
        self._reminded_at, self._errors = time.monotonic(), set[str]()

    def connected(self, context: str) -> None:
        print(
            printable(f"Context: {context}"),
            file=sys.stderr if self._as_json else sys.stdout,
            flush=True,
        )

    def surveyed(self, status: DrainStatus) -> None:
        if self._as_json:
            return
        self._print_warnings(status)
        self._print_blockers(status)
        methods = Counter(_PLANNED[pod.method or "Evict"] for _, pod in status.pods)
        ways = ", ".join(f"{count:,} {way}" for way, count in methods.most_common())
        verb = "Would cordon" if status.dry_run else "Cordoning"
        moving = f"{'move' if status.dry_run else 'moving'} {counted(len(status.pods), 'pod')}"
        self._screen.say(
            f"{verb} {counted(len(status.nodes), 'node')} and {moving}{ways and ': '}{ways}."
        )
        if sys.stdout.isatty() and not status.dry_run:
            self._live = self.enter_context(Live(console=self._screen, transient=True))

    def happened(self, event: Event) -> None:
        if self._as_json:
            return
        if isinstance(event, Moved) and not self._live:
            entry = event.record.eviction
            begun = (
                "its handover has begun"
                if event.record.stage == "Preparing"
                else _BEGUN.get(entry.method)
            )
            self._screen.say(
                f"{entry.label}: {begun if event.under_way else f'evicted from {entry.node}'}"
            )
        elif isinstance(event, GaveUp):
            self._screen.say(f"{event.record.eviction.label} stays: {event.cause}", "yellow")
        elif isinstance(event, Warned) and event.is_error and event.message not in self._errors:
            self._errors.add(event.message)
            self._screen.say(f"error: {event.message}", "red")

    def progressed(self, status: DrainStatus) -> None:
        if self._live:
            lines = (
                Text(printable(line), no_wrap=True, overflow="ellipsis") for line in _waits(status)
            )
            self._live.update(Group(_node_table(status.nodes), *lines))
        elif not self._as_json and time.monotonic() > self._reminded_at + REMINDER_SECONDS:
            self._reminded_at = time.monotonic()
            for line in _waits(status):
                self._screen.say(line)

    def ended(self, status: DrainStatus) -> None:
        self.close()
        if self._as_json:
            print(as_json(status))
            return
        if not status.dry_run:
            self._print_warnings(status)
            self._print_blockers(status)
            rows = [
                (f"{p.namespace}/{p.name}", node, p.state, p.message) for node, p in status.pods
            ]
            self._screen.table("Still there", "yellow", ("Pod", "Node", "State", "Why"), rows)
        self._screen.say(_conclusion(status), "bold")

    def _print_warnings(self, status: DrainStatus) -> None:
        for warning in (warning for warning in status.warnings if warning not in self._errors):
            self._errors.add(warning)
            self._screen.say(f"warning: {warning}", "yellow")

    def _print_blockers(self, status: DrainStatus) -> None:
        rows = [
            (f"{b.namespace}/{b.name}", node, b.code, f"{b.message}. Way out: {b.advice}")
            for node, b in status.blockers
        ]
        self._screen.table("Blockers", "red", ("Pod", "Node", "Code", "Why"), rows)


def _node_table(nodes: list[NodeStatus]) -> Table:
    table = Table("Node", "", "Moved", "Moving", "Waiting", "Blocked", box=None, pad_edge=False)
    for node in sorted(nodes, key=lambda node: -len(node.pods))[:MOST_NODES_SHOWN]:
        waiting = sum(pod.state == "Waiting" for pod in node.pods)
        counts = node.moved, len(node.pods) - waiting, waiting, len(node.blockers)
        bar = ProgressBar(sum(counts) or 1, node.moved if sum(counts) else 1, width=20)
        table.add_row(Text(printable(node.name)), bar, *map(str, counts))
    return table


def _waits(status: DrainStatus) -> list[str]:
    moved, pods = sum(node.moved for node in status.nodes), [pod for _, pod in status.pods]
    empty = sum(not node.pods and not node.blockers for node in status.nodes)
    total = f"{counted(moved, 'pod')} moved, {len(pods):,} to go; "
    total += f"{empty:,} of {counted(len(status.nodes), 'node')} empty."
    telling = sorted((pod for pod in pods if pod.message), key=lambda pod: pod.state != "Moving")
    waits = [f"  {pod.namespace}/{pod.name}: {pod.message}" for pod in telling[:MOST_PODS_SHOWN]]
    return [total, *waits, *[f"  {status.message}"] * bool(status.message)]


def _conclusion(status: DrainStatus) -> str:
    nodes, blockers = counted(len(status.nodes), "node"), counted(len(status.blockers), "blocker")
    if status.dry_run:
        ending = f"{blockers} would be left" if status.blockers else "every pod can move"
        return f"This was a dry run: {ending}."
    moved = counted(sum(node.moved for node in status.nodes), "pod")
    if status.outcome == "Drained":
        return f"Drained {nodes}: {moved} moved."
    cause = status.message or "only blockers are left"
    left = counted(len(status.pods) + len(status.blockers), "pod")
    return f"Not drained, since {cause}. {moved} moved, {left} left. The nodes stay cordoned."
