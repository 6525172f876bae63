from dataclasses import replace
from pathlib import Path

import pytest

import planrun
from planrun.analysis.bisect.journal import Journal, digest_of, sources_of
from planrun.errors import UsageError
from planrun.pipeline.options import RunOptions
from planrun.pipeline.output_folder import OutputFolder
from planrun.results import Host, Report

pytestmark = pytest.mark.slow
LISTING = Report("plan", Host("node", "linux"), versions={"driver.amdgpu": "6.16"})


@pytest.fixture
def digest(project):
    project.write("plan.yaml", "{secrets: [TOKEN], checks: [{include: part.yaml}]}")
    project.write("part.yaml", "steps: [{python: \"print('${{ env.SIZE }}', '${{ env.TOKEN }}')\"}]")

    def digest(listing=LISTING, **options):
        return digest_of(planrun.load(project.folder / "plan.yaml"), RunOptions(**options), listing, {})

    return digest


def test_the_digest_changes_with_all_that_could_change_a_verdict(digest, project, monkeypatch):
    digests = [digest(), digest(patterns=["a"]), digest(replace(LISTING, versions={"driver.amdgpu": "6.18"}))]
    for name in ("SIZE", "HSA_OVERRIDE_GFX_VERSION"):
        monkeypatch.setenv(name, "11.0.0")
        digests.append(digest())
    project.write("part.yaml", (project.folder / "part.yaml").read_text().replace("print", "repr"))
    assert len({*digests, digest()}) == 6


def test_it_does_not_with_a_secret_or_the_output_folder(digest, monkeypatch):
    monkeypatch.setenv("TOKEN", "first-secret")
    before = digest()
    monkeypatch.setenv("TOKEN", "second-secret")
    assert digest(out=Path("elsewhere")) == before


def test_a_damaged_journal_is_none_and_a_file_of_the_users_is_in_the_way(project):
    project.write("bisect.json", '{"digest":"3","offers":{')
    assert Journal.read(OutputFolder(project.folder)) is None
    project.write("bisect.json", '{"digest": "mine"}')
    with pytest.raises(UsageError, match=r"bisect\.json is in the way"):
        Journal.read(OutputFolder(project.folder))


def test_an_edit_counts_in_what_the_plan_names_and_in_source_code_but_not_in_a_steps_output(project, monkeypatch):
    counted = ["p/known.txt", "p/tests/helper.py", "p/limits.csv", "lib/kernel.cu", "p/data.bin"]
    ignored = ["p/notes.md", "p/env/site.py", "p/.git/hook.sh", "other/x.py", "p/results.xml"]
    for name in (*counted, *ignored, "p/env/pyvenv.cfg"):
        project.write(name, "before")
    plan = project.write(
        "p/plan.yaml",
        """
        vars: {data: ""}
        checks:
          - run: suite --skip=known.txt ${{ plan_dir }}/limits.csv -I ../lib ${{ vars.data }} .. / > results.xml
        """,
    )
    monkeypatch.chdir(plan.parent)
    sources = sources_of(planrun.load(plan), RunOptions(vars={"data": "data.bin"}))
    journal = Journal("", {}, files=sources.snapshot())
    for run in range(2):
        before = sources.snapshot()
        project.write("p/results.xml", "x" * (run + 1))
        project.write(f"p/generated{run}.py", "x")
        journal.note_writes(before, sources.snapshot())
    project.write("p/known.txt", "before")
    assert journal.edited(sources.snapshot()) == []
    for name in (*counted, *ignored, "p/conftest.py"):
        project.write(name, "after")
    assert journal.edited(sources.snapshot()) == sorted(str(project.folder / n) for n in (*counted, "p/conftest.py"))
