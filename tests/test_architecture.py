"""The architecture page names only files and folders that exist."""

import re

from tests.support.processes import ROOT

# A name in backticks that ends with `.py` or a slash. Hidden folders are made by `make`.
SOURCE_PATH = re.compile(r"`(\w[\w/-]*(?:\.py|/))`")


def test_every_path_exists():
    paths = SOURCE_PATH.findall((ROOT / "docs/architecture.md").read_text())

    missing = [p for p in paths if not (ROOT / "host" / p).exists() and not (ROOT / p).exists()]

    assert "kube/effects.py" in paths
    assert missing == []
