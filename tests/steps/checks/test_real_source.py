"""Kernels with torch's headers, pairs of 16-bit floats, structs and default arguments, on any backend."""

import pytest

from tests.steps.checks.running import BACKEND, HERE, assert_ended, need_host_compiler, run_file

pytestmark = pytest.mark.slow

ENDINGS = {
    "pairs-half": ("passed",),
    "pairs-of-the-other-type": ("failed", "differs from its reference"),
    "by-value": ("passed",),
    "some-defaults": ("passed",),
    "default-is-not-zero": ("failed", "off by up to 7.5"),
    "too-few": ("error", "takes 7 arguments", "`args` has 3"),
    "struct-too-small": ("error", "is a type of 20 bytes, but by has 8 bytes"),
    "not-null": ("error", "only 0 stands for a null pointer"),
    "launcher-of-the-same-name": ("passed",),
}
IN_CUDAS_WORDS = {
    "torch-half": ("passed",),
    "torch-bfloat16": ("passed",),
    "torch-wrong": ("failed", "y[62]"),
    "torch-misfit": ("error", "is a pointer to float16, but x is a tensor of bfloat16"),
    "torch-cub": ("passed",),
    "pairs-bfloat16": ("passed",),
}
ENDINGS.update({} if BACKEND == "rocm" else IN_CUDAS_WORDS)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler()
    return run_file(tmp_path_factory.mktemp("real"), HERE / "real_source.yaml")


@pytest.mark.parametrize("name", ENDINGS)
def test_the_verdict(outcome, name):
    assert_ended(outcome, name, *ENDINGS[name])
