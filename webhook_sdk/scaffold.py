"""Writing a new strategy's project from the templates, and updating its generated types."""

import re
from pathlib import Path

from webhook_sdk.targets import UsageError

LANGUAGES = ("python", "typescript", "node", "go")

_TEMPLATES = Path(__file__).parent / "templates"
_GENERATED = _TEMPLATES / "go/wire.go", _TEMPLATES / "typescript/wire.ts"
_GO_PACKAGE = re.compile(rb"^package \w+", re.MULTILINE)
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")


def write_project(folder: Path, language: str) -> list[Path]:
    """The folder `old-pods` gives the strategy OldPods. Nothing is ever overwritten."""
    if not _NAME.fullmatch(folder.name) or len(folder.name) > 63:
        raise UsageError(
            f"name it with letters, digits and dashes, such as old-pods, not {folder.name!r}"
        )
    words = re.split(r"[-_]", folder.name)
    names = {
        "TemplateName": "".join(word[0].upper() + word[1:] for word in words),
        "template-name": "-".join(words).lower(),
    }
    files = _template_files(language)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} already exists and is not empty")
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            named = re.sub("|".join(names), lambda found: names[found[0]], text)
            (folder / name).write_text(named, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {error.strerror}") from None
    return [folder / name for name in sorted(files)]


def _template_files(language: str) -> dict[str, str]:
    """Files of one name are joined, so that each README ends with the common steps."""
    shared = ["common-node"] if language in ("node", "typescript") else []
    files: dict[str, str] = {}
    for part in language, *shared, "common":
        for path in filter(Path.is_file, (_TEMPLATES / part).iterdir()):
            files[path.name] = files.get(path.name, "") + path.read_text(encoding="utf-8")
    return files


def update_types(folder: Path) -> dict[Path, bool]:
    """Rewrites the folder's generated types, and returns whether each file has changed."""
    try:
        changed = {
            path: _update(path, template.read_bytes())
            for template in _GENERATED
            if (path := folder / template.name).exists()
        }
    except OSError as error:
        raise UsageError(f"the types in {folder} cannot be updated: {error.strerror}") from None
    if not changed:
        raise UsageError(f"{folder} has no wire.go or wire.ts; name the folder that has one")
    return changed


def _update(path: Path, latest: bytes) -> bool:
    former = path.read_bytes()
    header = latest.splitlines()[0]
    if header not in former:
        raise UsageError(f"{path} lacks the header of a generated file, so it was left alone")
    # The project may have moved its Go types into a package of their own.
    if package := _GO_PACKAGE.search(former):
        latest = _GO_PACKAGE.sub(package[0], latest, count=1)
    if latest != former:
        path.write_bytes(latest)
    return latest != former
