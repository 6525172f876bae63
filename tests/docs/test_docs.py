"""The manual's examples work, its links lead somewhere, and its reference is the schema's."""

import re

import pytest

import planrun
from tests.docs.generate import reference
from tests.steps.shared_imports import sharing_the_import_of
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def yaml_blocks(page):
    return re.findall(r"^```yaml\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def save_examples(project, page):
    """Gives the plans. A block whose first line is `# NAME.yaml` is saved under that name, for others to use."""
    plans = []
    for number, block in enumerate(yaml_blocks(page)):
        named = re.match(r"# (\S+\.yaml)\n", block)
        path = project.write(named[1] if named else f"example-{number}.yaml", block)
        plans += [path] if re.search(r"^checks:", block, re.MULTILINE) else []
    return plans


def test_the_reference_has_not_drifted():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == reference(), "run: python -m tests.docs.generate"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "\nchecks:" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_every_plan_on_a_page_is_valid(project, page):
    plans = save_examples(project, page)
    assert plans and all(planrun.load(plan).steps for plan in plans)


@pytest.mark.slow
def test_the_tutorial_does_what_it_says(project):
    page = ROOT / "docs/tutorial.md"
    first, second = (plan.read_text() for plan in save_examples(project, page))
    assert project.run(first).code == 0
    wrong = second.partition("checks:\n")[2].replace("id: double", "id: wrong").replace("i < n)", "i < n - 1)")
    with sharing_the_import_of("for_checks"):
        outcome = project.run_with_torch(second + wrong)
    assert (outcome.statuses["double"], outcome.red) == ("passed", ["wrong"]), outcome
    assert outcome.steps["wrong"]["message"] in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = [link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose)]
    for file, _, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
    assert page.name == "README.md" or page.relative_to(ROOT).as_posix() in PAGES[0].read_text(encoding="utf-8")
