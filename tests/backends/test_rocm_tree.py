"""What is taken for a whole ROCm, in the layouts that AMD's wheels have had."""

import os
from pathlib import Path

import pytest

from planrun.backends.rocm import tree as rocm_tree
from planrun.host.environment import Environment
from tests.support import need


@pytest.mark.parametrize("folder", ["lib/llvm/amdgcn/bitcode", "lib/llvm/lib/clang/23/lib/amdgcn/bitcode"])
def test_clang_is_sent_to_the_folder_that_holds_the_bitcode(tmp_path, folder):
    for made in ("lib/llvm/amdgcn/bitcode", folder):
        (tmp_path / made).mkdir(parents=True, exist_ok=True)
    assert "lib/llvm/amdgcn/bitcode/ocml.bc" in rocm_tree.missing_from(tmp_path, from_wheels=True)
    (tmp_path / folder / "ocml.bc").touch()
    assert not [name for name in rocm_tree.missing_from(tmp_path, from_wheels=True) if "ocml" in name]
    change = rocm_tree.environment_for(tmp_path, [], Environment({}), from_wheels=True)
    assert change.set["HIP_DEVICE_LIB_PATH"] == str(tmp_path / folder)


def test_a_distribution_s_own_hipcc_says_where_its_bitcode_is():
    need(Path("/usr/bin/hipcc").exists(), "the distribution's hipcc")
    env = Environment({"PATH": os.defpath, "ROCM_PATH": "/opt/rocm-5.7"})
    change = rocm_tree.environment_for(Path("/usr"), ["gfx906"], env, from_wheels=False)
    assert Path(change.set["HIP_DEVICE_LIB_PATH"], "ocml.bc").is_file()
    assert change.set["ROCM_PATH"] == "/usr"


def test_the_bitcode_is_left_alone_where_hipcc_cannot_say(tmp_path):
    assert "HIP_DEVICE_LIB_PATH" not in rocm_tree.environment_for(tmp_path, [], Environment({}), from_wheels=False).set


def test_only_a_system_rocm_must_have_hipcc(tmp_path):
    assert "bin/hipcc" in rocm_tree.missing_from(tmp_path, from_wheels=False)
    assert "bin/hipcc" not in rocm_tree.missing_from(tmp_path, from_wheels=True)


@pytest.mark.parametrize(("folder", "is_added"), [("include", False), ("include/hipccl", True), ("elsewhere", False)])
def test_thrust_is_found_in_either_place_and_only_a_build_misses_it(tmp_path, folder, is_added):
    (tmp_path / folder / "thrust").mkdir(parents=True)
    assert not [name for name in rocm_tree.missing_from(tmp_path, from_wheels=True) if "thrust" in name]
    change = rocm_tree.environment_for(tmp_path, [], Environment({}), from_wheels=True)
    assert Environment({}).apply(change).get("CPATH") == (str(tmp_path / folder) if is_added else None)
