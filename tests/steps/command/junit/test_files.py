"""Which files `junit.path` takes, and whose they are."""

import json
import signal
import sys

import pytest

from tests.support import eventually

pytestmark = pytest.mark.slow
REPORT = '<testsuite><testcase name="{}">{}</testcase></testsuite>'


def names(outcome, step):
    return [case["name"] for case in outcome.steps[step].get("cases", ())]


@pytest.mark.parametrize("path", ["r[1]", "r[1]/**/*.xml", "**/*.xml", "r[1]/*", "${{ plan_dir }}/r[1]/**", "."])
def test_every_report_of_this_run_is_folded_in_and_nothing_else(project, path):
    project.write("one.in", REPORT.format("one", ""))
    project.write("two.in", REPORT.format("two", ""))
    stale = project.write("r[1]/a/stale.xml", REPORT.format("stale", "<failure/>"))
    project.write("r[1]/a/rewritten.xml", REPORT.format("old", "<failure/>"))
    outcome = project.run(f"""
        checks:
          - run: "true"
          - id: suite
            needs: run-1
            run: |
              until grep -qs run-1 out/junit.xml; do sleep 0.05; done  # planrun has written its own report
              mkdir -p 'r[1]/b/c'; cp one.in 'r[1]/a/rewritten.xml'; cp two.in 'r[1]/b/c/new.xml'
              echo '<coverage/>' > 'r[1]/coverage.xml'; echo text > 'r[1]/log.txt'
            junit: {{path: "{path}"}}
        """)
    assert (outcome.code, names(outcome, "suite")) == (0, ["one", "two"]), outcome
    assert stale.exists()


def test_a_path_with_no_whole_report_of_this_run_is_red_and_loses_no_file(project):
    project.write("good.in", REPORT.format("a", ""))
    project.write("old/a.xml", REPORT.format("a", ""))
    project.write("notes.xml", "<notes/>")
    outcome = project.run("""
        checks:
          - {id: stale, run: "true", junit: {path: old}}
          - {id: not-a-report, run: "true", junit: {path: notes.xml}}
          - {id: cut, run: "mkdir r; : > r/a.xml; cp good.in r/b.xml", junit: {path: "r/*.xml"}}
        """)
    assert outcome.red == ["stale", "not-a-report", "cut"]
    assert outcome.steps["stale"]["message"] == "it did not write old"
    assert outcome.steps["cut"]["message"].startswith("r/a.xml is not well-formed")
    assert names(outcome, "cut") == ["a"]
    assert (project.folder / "notes.xml").read_text() == "<notes/>"


def test_a_folder_and_a_glob_pass_over_no_red_report(project):
    project.write("ok", REPORT.format("ok", ""))
    project.write("bad", REPORT.format("bad", "<failure/>"))
    scripts = {
        "dot-folder": "mkdir r/.tox; cp BAD r/.tox/2.xml",
        "dot-file": "cp BAD r/.2.xml",
        "linked": "mkdir far; ln -s ../far r/link; cp BAD far/2.xml",
        "upper-case": "cp BAD r/2.XML",
        "wrapped": "(echo '<run>'; cat BAD; echo '</run>') > r/2.xml",
        "dangling": "ln -s gone r/2.xml",
        "loops": "mkdir r/a r/b; ln -s .. r/a/up; ln -s .. r/b/up; ln -s ../a r/b/a; ln -s ../b r/a/b; mkfifo r/p.xml",
        "moved": "mkdir r/archive; mv r/old.xml r/archive",
    }
    steps = []
    for name, script in scripts.items():
        for form, path in {"folder": "r", "glob": "r/**/*.xml"}.items():
            project.write(f"{name}-{form}/r/old.xml", REPORT.format("old", "<failure/>"))
            run = f"cp ../ok r/1.xml; {script.replace('BAD', '../bad')}"
            steps.append({"id": f"{name}-{form}", "cwd": f"{name}-{form}", "run": run, "junit": {"path": path}})
    outcome = project.run(json.dumps({"checks": steps}))
    for name, step in outcome.steps.items():
        said = {"dangling": "2.xml is a dangling link to gone", "loops": "1 passed", "moved": "1 passed"}
        assert step["message"].endswith(said.get(name.rpartition("-")[0], "1 of 2 tests went red, first bad")), name


@pytest.mark.portable
def test_an_earlier_report_neither_counts_nor_is_lost(project):
    theirs = REPORT.format("nine_hours", "")
    project.write("new.in", REPORT.format("new", ""))
    kept, appended = project.write("kept.xml", theirs), project.write("appended.xml", theirs)
    plan = """
        checks:
          - {id: silent, python: print(), junit: {path: kept.xml}}
          - id: appends
            python: print(open('new.in').read(), file=open('appended.xml', 'a'), flush=True)
            junit: {path: appended.xml}
            expect: {files: "app*.xml"}
          - {id: stale, python: print(), expect: {files: new.in}}
        """
    for _ in range(2):
        outcome = project.run(plan, "--use-python", sys.executable, env={"PLANRUN_SCRATCH": str(project.folder / "s")})
        assert outcome.red == ["silent", "stale"]
        assert (names(outcome, "silent"), names(outcome, "appends")) == ([], ["new"])
    assert kept.read_text() == theirs and "new" in appended.read_text()
    assert [path.read_text() for path in project.folder.glob("s/*/kept/*/*/*.xml")] == [theirs]
    assert not list(project.folder.glob(".*aside"))


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_an_earlier_report_is_put_back_when_the_run_is_ended(project, ending):
    report = project.write("r.xml", REPORT.format("nine_hours", ""))
    project.write("plan.yaml", "checks: [{run: touch started; sleep 300, junit: {path: r.xml}}]")
    process = project.start("run", "plan.yaml", "--out", "out", "--backend", "cpu")
    eventually((project.folder / "started").exists)
    assert not report.exists()
    process.send_signal(getattr(signal, ending))
    project.finish(process)
    eventually(report.exists)
    assert "nine_hours" in report.read_text()


def test_steps_that_could_name_the_same_file_each_get_their_own_report(project):
    project.write("bad.in", REPORT.format("bad", "<failure/>"))
    project.write("good.in", REPORT.format("good", ""))
    plan = """
        checks:
          - id: t
            matrix: {n: [bad, good], path: [r/out.xml, r, "./r/o*.xml"]}
            timeout: 2
            retries: 1
            run: mkdir -p r; cp ${{ matrix.n }}.in r/out.xml; sleep 0.3
            junit: {path: "${{ matrix.path }}"}
            artifacts: r/out.xml
        """
    outcome = project.run(plan, "-j", "6")
    for name, step in outcome.steps.items():
        own = "bad" if "bad" in name else "good"
        assert (step["status"], names(outcome, name)) == ({"bad": "failed", "good": "passed"}[own], [own])
        assert (outcome.out / step["artifacts"][0]).read_text() == (project.folder / f"{own}.in").read_text()


def test_steps_with_reports_of_their_own_run_side_by_side(project):
    project.write("good.in", REPORT.format("good", ""))
    plan = """
        checks:
          - matrix: {n: [a, b]}
            timeout: 30
            run: cp good.in ${{ matrix.n }}-1.xml; until [ -e a-1.xml -a -e b-1.xml ]; do sleep 0.05; done
            junit: {path: "${{ matrix.n }}-*.xml"}
        """
    assert project.run(plan, "-j", "2").code == 0
