"""Undoing the marks that this host has left and no longer accounts for."""

from collections.abc import Container, Sequence

from host.cycle.actions import ReopenNode
from host.cycle.execution.loop import Loop
from host.cycle.methods import strays
from host.cycle.methods.strays import Stray
from host.cycle.wakeup import marks_signed
from host.strategies.pods import first_few

# A younger gate is left to the steerer, which first has to nominate a node.
GATE_SECONDS = 3


def sweep(loop: Loop, signatures: Container[str]) -> str | None:
    """Undoes the stray marks with these signatures. Returns a warning on other hosts' marks."""
    facts = loop.facts()
    # A patch whose answer was lost may arrive after its move has been given up.
    loop.awaited.subjects.add(marks_signed(facts.signature))
    ours, theirs = strays.split(strays.find(facts, facts.now - GATE_SECONDS), signatures)
    # If the ledger cannot be fetched, it may well account for the marks that are signed.
    for stray in (s for s in ours if loop.ledger.was_read or s.signature is None):
        if repair(loop, stray):
            outcome = "a real run undoes that" if loop.effects.dry else "that is now undone"
            loop.journal.warn("", "", f"{stray.description}; {outcome}")
    return describe_foreign(theirs) if theirs else None


def repair(loop: Loop, stray: Stray) -> bool:
    """Undoes one stray mark, and returns whether that worked."""
    left = {"": stray}
    loop.run(strays.reconcile, left, "")
    if not left and isinstance(stray.repair, ReopenNode):
        loop.model.reopen(stray.repair.node, stray.repair.taint)
    return not left


def describe_foreign(marks: Sequence[Stray]) -> str:
    found = first_few([mark.description.replace(" was left ", " is ") for mark in marks])
    return (
        f"a host with another ledger has moves open: {found}. If that host no longer runs, "
        "as after its ledger was renamed or removed, `descheduler-host cleanup` with no policy "
        "undoes them"
    )
