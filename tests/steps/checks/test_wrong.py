import pytest

from tests.steps.checks.running import BACKEND, HERE, assert_ended, need_host_compiler, run_file

pytestmark = pytest.mark.slow

FAULT = {"cpu": "crashed with SIGSEGV", "cuda": "illegal memory access"}.get(BACKEND, "")
FAILURES = {
    "missed-last-element": ["in 1 of 1000 elements: x[999] is 1, expected 2; off by up to 1"],
    "write-past-the-end": ["past the end of x, which has 1000 elements: at index 1000"],
    "write-before-the-start": ["before the start of x", "at index -1"],
    "nothing-written": ["in 1000 of 1000 elements: x[0] is 1, expected 2"],
    "slightly-off": ["off by up to 0.001"],
    "nan": ["x is not finite in 1 of 1000 elements: x[7] is nan"],
    "infinity-with-a-wide-tolerance": ["x[0] is inf"],
    "crash": [FAULT, "add_one"],
    "hang": ["timed out"],
    "compile-error": ["add_one.cu", "2", "error", "one"],
    "no-such-kernel": ["error", "add_two"],
    "transposed": ["c differs from its reference in 1190 of 1225 elements: c[0, 1]"],
    "grid-too-small": ["c still holds poison in 105 of 1225 elements, first c[32, 0]"],
    "adds-to-its-output": ["1225 of 1225 elements"],
    "wrong-shape": ["c has the shape [35, 35], and its reference [35]"],
    "read-past-the-end": ["in 1 of 100 elements: y[99]"],
    "copy-past-the-end": ["past the end of y", "28 indices from 100 to 127"],
    "const-input-changed": ["x was changed, though it is only an input"],
    "zeros-for-small-values": ["100 of 100 elements: y[0] is 0"],
    "missing-barrier": ["y differs from its reference"],
    "integer-never-written": ["y still holds poison in 100 of 100 elements"],
    "large-integer-off-by-one": ["y[0] is 1152921504606846977, expected 1152921504606846976"],
    "empty": ["y is empty"],
    "torch-is-wrong-on-the-device": ["the code under test is right, but torch's own result on the device is not"],
    "both-are-wrong": ["x[0] is 3, expected 2", "torch's own result on the device differs too"],
    "extension-write-past-the-end": ["past the end of x"],
    "extension-missed-last-element": ["result[999] is nan, expected 2"],
    "extension-returns-nothing": ["result is None"],
    "extension-crash": [FAULT, "faulty.wild_pointer"],
    "extension-exits-with-0": ["exited with code 0 before it had a result, while running faulty.exits"],
    "extension-never-used": ["the right answer, but not with the extension"],
    "extension-compile-error": ["kernel.", "4", "never_declared"],
    "extension-missing-symbol": ["was built, but does not load", "never_defined"],
}
ERRORS = {
    "proves-nothing": ["would pass if nothing ran"],
    "reference-is-not-finite": ["`x / 0`, is not finite"],
    "argument-misfit": ["parameter 1 of add_one is a pointer to float32, but x is a tensor of float64"],
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler(python_headers=True)
    sooner = ["--var", "patience=2s"] if BACKEND == "cpu" else []
    return run_file(tmp_path_factory.mktemp("wrong"), HERE / "wrong.yaml", *sooner)


@pytest.mark.parametrize("step", FAILURES)
def test_a_wrong_result_fails_and_says_what_differed(outcome, step):
    assert_ended(outcome, step, "failed", *FAILURES[step])


@pytest.mark.parametrize("step", ERRORS)
def test_a_check_that_cannot_prove_anything_is_an_error(outcome, step):
    assert_ended(outcome, step, "error", *ERRORS[step])


def test_the_faults_leave_the_other_results_whole(outcome):
    assert outcome.code == 1
    assert set(outcome.red_cases) == {*FAILURES, *ERRORS}
    assert outcome.statuses["right-after-the-faults"] == "passed"


def test_the_details_say_where_the_errors_are_and_whom_to_suspect(outcome):
    details = outcome.steps["transposed"]["details"]
    assert "all within c[0:35, 0:35]" in details
    assert "which may be off by" in details
    assert "suspect the code under test" in details
    assert "BLAS" in str(outcome.steps["torch-is-wrong-on-the-device"]["hints"])


@pytest.mark.parametrize(("step", "text"), [("compile-error", "+= one"), ("extension-compile-error", "int broken")])
def test_the_log_has_the_compilers_whole_output(outcome, step, text):
    assert text in outcome.log(step)
