"""Builds the images that the scenarios run, and keeps their layers for the next run."""

import hashlib
import inspect
import shutil
from pathlib import Path

from tests.deploy.check_image import BASE, IMAGE, buildah_in, make_base, make_image, output, pack
from tests.e2e.nodes import APP, TAG
from tests.e2e.sandbox import ARCHIVES, CACHE
from tests.support import binaries
from tests.support.processes import ROOT
from webhook_sdk.scaffold import write_project

SCAFFOLD = "localhost/restarts"

_SOURCE = Path(__file__).with_name("app.c")
_FOLDER = CACHE / "buildah"
_BUILDAH = buildah_in(_FOLDER, "overlay", "BUILDAH_LAYERS=true")


def build():
    """Leaves an archive of each image that has changed, for the nodes to import."""
    # An interrupted build leaves its containers in the store.
    output(*_BUILDAH, "rm", "--all")
    _make_once(BASE, inspect.getsource(make_base), lambda folder: make_base(_BUILDAH, folder))
    _make_once(APP, _SOURCE.read_text(), _make_app)
    sources = sorted((ROOT / "webhook_sdk/templates/go").iterdir())
    _make_once(SCAFFOLD, "".join(map(Path.read_text, sources)), _make_scaffold)
    print(f"building {IMAGE}")
    former = _identity(IMAGE)
    make_image(_BUILDAH)
    if former not in (None, _identity(IMAGE)):
        output(*_BUILDAH, "rmi", former)
    for image in APP, SCAFFOLD, IMAGE:
        _export(image)


def _make_once(image, recipe, make):
    stamp, digest = (
        _FOLDER / f"{Path(image).name}.made",
        hashlib.sha256(recipe.encode()).hexdigest(),
    )
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"building {image}")
        shutil.rmtree(files := _FOLDER / "files", ignore_errors=True)
        files.mkdir()
        make(files)
        shutil.rmtree(files)
        stamp.write_text(digest)


def _make_app(folder):
    output("gcc", "-static", "-O2", "-o", folder / "app", _SOURCE)
    pack(_BUILDAH, folder, APP, '--entrypoint=["/app"]')


def _make_scaffold(folder):
    """Its own Dockerfile builds it. No registry is in reach, so our base is lent the tests' Go."""
    write_project(project := folder / Path(SCAFFOLD).name, "go")
    go = f"--volume={binaries.TOOLS.resolve() / 'go'}:/usr/local:ro"
    flags = "--layers=false", f"--build-arg=BASE={BASE}", f"--tag={SCAFFOLD}"
    output(*_BUILDAH, "build", go, *flags, project)


def _identity(image):
    rows = output(*_BUILDAH, "images", "--format={{.Name}} {{.ID}}").splitlines()
    return dict(map(str.split, rows)).get(image)


def _export(image):
    name, identity = Path(image).name, _identity(image)
    stamp, partial = _FOLDER / f"{name}.exported", _FOLDER / "partial.tar"
    if not stamp.exists() or stamp.read_text() != identity:
        partial.unlink(missing_ok=True)
        output(*_BUILDAH, "push", "--quiet", image, f"docker-archive:{partial}:{image}:{TAG}")
        partial.rename(ARCHIVES / f"{name}.tar")
        stamp.write_text(identity)
