"""Every file that `make schemas` writes."""

import json
from pathlib import Path

from tools.schemas.json_schemas import all_schemas
from tools.schemas.languages import go_types, typescript_types
from tools.schemas.openapi import openapi_document, wire_definitions

ROOT = Path(__file__).parents[2]
# Each has its own copy of the shared code, so that it still builds when it is copied elsewhere.
_GO_EXAMPLES = "examples/gang-mover", "examples/cheaper-nodes"
_GO_PROJECTS = "webhook_sdk/templates/go", *_GO_EXAMPLES
_TYPESCRIPT_PROJECTS = "webhook_sdk/templates/typescript", "examples/slow-solver"


def generated_files() -> dict[str, str]:
    """The content of each, by its path in the repository."""
    documents = {**all_schemas(), "openapi": openapi_document()}
    wire = wire_definitions()
    go_server = (ROOT / "webhook_sdk/templates/go/serve.go").read_text()
    return {
        **{f"schemas/{k}.json": json.dumps(v, indent=2) + "\n" for k, v in documents.items()},
        **{f"{folder}/wire.go": go_types(wire) for folder in _GO_PROJECTS},
        **{f"{folder}/serve.go": go_server for folder in _GO_EXAMPLES},
        **{f"{folder}/wire.ts": typescript_types(wire) for folder in _TYPESCRIPT_PROJECTS},
    }
