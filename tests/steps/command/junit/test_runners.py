"""The reports, exit codes and crashes of real ctest, GoogleTest and pytest."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import Project, need

pytestmark = pytest.mark.slow
GTEST = """
    #include <gtest/gtest.h>
    #include <cstdlib>
    TEST(Ops, Add) {}
    TEST(Ops, Fp8) { EXPECT_EQ(1, 2); EXPECT_EQ(3, 4) << "the second"; }
    TEST(Ops, Later) {}
    TEST(Ops, Skips) { GTEST_SKIP() << "needs two cards"; }
    TEST(Ops, DISABLED_Old) {}
    struct Fixture : testing::Test { static void SetUpTestSuite() { FAIL() << "no GPU"; } };
    TEST_F(Fixture, Never) {}
    TEST(Tail, Passes) {}
    TEST(Crash, Aborts) { std::abort(); }
    """
CTEST = """
    add_test(ok true)
    add_test(Fp8 sh -c "echo no such type; exit 1")
    add_test(later true)
    add_test(skips sh -c "exit 77")
    set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
    add_test(off true)
    set_tests_properties(off PROPERTIES DISABLED TRUE)
    add_test(bad-missing /no/such/program)
    add_test(bad-segv sh -c "kill -SEGV $$")
    add_test(bad-killer sh -c "kill -KILL $PPID")
    """
PYTEST = """
    import os, pytest
    def test_good(): pass
    def test_Fp8(subtests):
        for n in range(3):
            with subtests.test(n=n): assert n == 0
    @pytest.mark.parametrize("size", ["a b"])
    def test_aborts(size): os.abort()
    def test_leaves(): os._exit(1)
    """
CT, GT, PT = "ctest --output-junit REPORT", "./gtest --gtest_output=xml:REPORT", "python -m pytest --junitxml REPORT"
CASES = {
    "ctest": (f"true\n{CT} -E bad", {}, "passed", "2 passed, 1 xfailed, 2 skipped"),
    "ctest-parallel": (f"{CT} -j3 -R 'ok|Fp8'", {}, "passed", "1 xfailed"),
    "ctest-stops": (f"{CT} -E bad --stop-on-failure", {}, "failed", "stopped early (after 2 of 5 tests)"),
    "ctest-stops-quietly": (f"{CT} -E bad -Q --stop-on-failure", {}, "failed", "stopped early"),
    "ctest-missing": (
        f"{CT} -R 'ok|Fp8|missing'",
        {"expect": {"exit_code": [0, 8]}, "xfail": "known"},
        "failed",
        "first bad-missing.bad-missing: Unable to find executable",
    ),
    "ctest-segv": (f"{CT} -R 'ok|Fp8|segv'", {}, "failed", "first bad-segv.bad-segv: SEGFAULT"),
    "ctest-killed": (f"{CT} -R 'ok|killer'", {}, "failed", "the last test seen was bad-killer"),
    "gtest": (f"{GT} --gtest_filter='Ops.*'", {}, "passed", "2 passed, 1 xfailed, 2 skipped"),
    "gtest-piped": (f"{GT} --gtest_filter='Ops.Add:*Fp8:*Skips' | cat", {}, "passed", "1 xfailed, 1 skipped"),
    "gtest-ignored": (f"{GT} --gtest_filter='Ops.*' || true; false", {}, "failed", "which ends a script"),
    "gtest-stops": (f"{GT} --gtest_filter='Ops.*' --gtest_fail_fast", {}, "failed", "drop --gtest_fail_fast"),
    "gtest-fixture": (f"{GT} --gtest_filter='-Crash.*'", {}, "failed", "Fixture: SetUpTestSuite"),
    "gtest-aborts": (GT, {}, "failed", "the last test seen was Crash.Aborts"),
    "pytest-subtests": (f"{PT} -k 'good or Fp8' -o junit_suite_name=mine", {}, "passed", "1 passed, 1 xfailed"),
    "pytest-aborts": (f"{PT} -q", {}, "failed", "the last test seen was test_suite.py::test_aborts"),
    "pytest-verbose": (f"{PT} -v", {}, "failed", "the last test seen was test_suite.py::test_aborts[a b]"),
    "pytest-leaves": (f"{PT} -k leaves", {}, "failed", "pytest-leaves.xml; the last test seen was in test_suite.py"),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need(shutil.which("ctest"), "ctest")
    project = Project(tmp_path_factory.mktemp("runners"))
    project.write("CTestTestfile.cmake", CTEST)
    project.write("test_suite.py", PYTEST)
    build = [
        need(shutil.which("g++"), "g++"),
        project.write("gtest.cc", GTEST),
        "-lgtest",
        "-lgtest_main",
        "-o",
        "gtest",
    ]
    need(subprocess.call(build, cwd=project.folder) == 0, "GoogleTest")
    steps = [
        {
            "id": name,
            "run": script.replace("REPORT", f"{name}.xml"),
            "junit": {"path": f"{name}.xml", "xfail": "*Fp8"},
            **keys,
        }
        for name, (script, keys, *_) in CASES.items()
    ]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return project.run(json.dumps({"checks": steps}), "--use-python", sys.executable, "-j", "1", env=env)


@pytest.mark.parametrize("name", CASES)
def test_the_steps_verdict(outcome, name):
    assert outcome.statuses[name] == CASES[name][2], outcome.steps[name]
    assert CASES[name][3] in outcome.steps[name]["message"]


@pytest.mark.parametrize("name", ["ctest-killed", "gtest-aborts", "pytest-aborts"])
def test_a_crash_is_called_one(outcome, name):
    assert outcome.steps[name]["message"].startswith("the test suite crashed")


def test_a_case_keeps_what_its_runner_knows(outcome):
    ctest, gtest = (outcome.steps[name]["cases"][1] for name in ("ctest", "gtest"))
    assert ctest["details"] == "no such type"
    assert "Expected equality" in gtest["message"]
    assert "the second" in gtest["details"]


def test_ordinary_runs_get_no_warning(outcome):
    assert outcome.report["warnings"] == []


def test_a_time_out_keeps_the_reports_so_far_and_names_the_test(project):
    outcome = project.run("""
        checks:
          - id: hangs
            timeout: 2
            run: echo '<testsuite><testcase name="a"/></testsuite>' > a.xml; echo '[ RUN      ] Ops.Hangs'; sleep 600
            junit: {path: "*.xml"}
        """)
    assert outcome.steps["hangs"]["message"] == "timed out after 2 s; the last test seen was Ops.Hangs"
    assert len(outcome.steps["hangs"]["cases"]) == 1
