"""The manual's links lead somewhere, and its commands for the demo's cluster run."""

import re
from pathlib import Path

import pytest

from tests.support.processes import ROOT, run

PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *(
        page
        for folder in ("benchmarks", "examples", "tests")
        for page in ROOT.glob(f"{folder}/**/README.md")
    ),
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_has_its_target(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = re.findall(
        r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text().split("## Manual")[1]
    )
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_previews_page_runs_as_written(tmp_path):
    for folder in ("examples", "host"):
        Path(tmp_path, folder).symlink_to(ROOT / folder)
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/previews.md").read_text(), re.DOTALL)

    done = run("sh", "-ec", script, cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    assert "ml/trainer-0 on spot-a stays." in done.stdout
    assert "The policy settles" in done.stdout
    assert "Eviction plan" in (tmp_path / "plan.html").read_text()
