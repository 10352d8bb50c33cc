"""Where the JSON Schemas are."""

import json
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent
# A wheel has them inside the package, and a checkout at its top.
SCHEMAS = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"


def load_schema(name: str) -> dict[str, Any]:
    """`name` is such as `wire/v1/strategy-request`."""
    schema: dict[str, Any] = json.loads((SCHEMAS / f"{name}.json").read_text(encoding="utf-8"))
    return schema
