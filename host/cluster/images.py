"""Which nodes have which image."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from host.cluster.objects import Image


@dataclass(frozen=True)
class Images:
    by_node: Mapping[str, tuple[Image, ...]]

    def find(self, name: str) -> tuple[int, list[str]] | None:
        """Returns the image's size, and the nodes that have it."""
        return self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str, tuple[int, list[str]]]:
        found: dict[str, tuple[int, list[str]]] = {}
        for node, images in self.by_node.items():
            for image in images:
                for name in image.names or ():
                    found.setdefault(name, (image.size_bytes, []))[1].append(node)
        return found
