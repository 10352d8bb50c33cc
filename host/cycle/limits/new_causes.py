"""Telling a loop from a new cause: a replacement whose node has changed under it may move again."""

import zlib

from msgspec import UNSET
from msgspec.msgpack import encode

from host.cycle.fork import Fork
from host.cycle.ledger.content import Backoff, Content
from webhook_sdk import Node, Pod

# A node's digest is so many hex digits for its name, and then four for its taints and labels.
_NAME_DIGITS, _DIGEST_DIGITS = 6, 10


def remember_nodes(content: Content, model: Fork) -> None:
    """Records the state of the nodes, so that a later run can tell what has changed.

    Where a replacement will land is not known, so all nodes are remembered until it is.
    """
    if not any(map(_is_watching, content.backoffs.values())):
        content.nodes = UNSET
    elif not content.nodes:
        content.nodes = "".join(map(_digest, model.snapshot.nodes))


def forget_new_causes(content: Content, model: Fork) -> None:
    """Compares the nodes with those that the last cycle saw."""
    stored, content.nodes = content.nodes or "", UNSET
    remember_nodes(content, model)
    if not content.nodes or content.nodes == stored:
        return
    digests = {stored[i : i + _DIGEST_DIGITS] for i in range(0, len(stored), _DIGEST_DIGITS)}
    names, state = {digest[:_NAME_DIGITS] for digest in digests}, model.state

    def has_new_cause(pod: Pod, backoff: Backoff) -> bool:
        if (node := state.nodes.get(pod.node)) is None:
            return False
        if (digest := _digest(node))[:_NAME_DIGITS] in names:
            return digest not in digests
        # The node is new, but it cannot have been like this when the scheduler chose it.
        welcome = state.node_index.tolerated_by(pod) & state.node_index.matching(pod)
        return node.name not in welcome and node.name not in backoff.moved_from

    for key, backoff in content.backoffs.items():
        pods = model.workloads.pods(key.rpartition(" ")[2]) if _is_watching(backoff) else ()
        if any(has_new_cause(pod, backoff) for pod in backoff.replacements_among(pods)):
            backoff.stop_watching()
    remember_nodes(content, model)


def _is_watching(backoff: Backoff) -> bool:
    return bool(backoff.moved_from or backoff.replacements)


def _digest(node: Node) -> str:
    name, traits = zlib.crc32(node.name.encode()), zlib.crc32(encode((node.taints, node.labels)))
    return f"{name % 16**_NAME_DIGITS:06x}{traits % 16**4:04x}"
