"""The table of backends is all that the rest of planrun knows of them."""

import ast

import pytest

from planrun.backends import BACKENDS, MASK_VARIABLES, Backend, visibility
from planrun.backends.base import Card, Survey
from planrun.host.environment import EnvChange
from tests.support import ROOT

REAL = [name for name, backend in BACKENDS.items() if not backend.emulated]


def test_the_masks_are_those_of_all_backends():
    assert sorted(MASK_VARIABLES) == [
        "CUDA_VISIBLE_DEVICES",
        "GPU_DEVICE_ORDINAL",
        "HIP_VISIBLE_DEVICES",
        "ONEAPI_DEVICE_SELECTOR",
        "ROCR_VISIBLE_DEVICES",
        "ZE_AFFINITY_MASK",
    ]


@pytest.mark.parametrize("name", REAL)
def test_an_architecture_belongs_to_one_backend(name):
    example = BACKENDS[name].archs.example
    assert [backend.name for backend in BACKENDS.values() if backend.archs.parse(example)] == [name]


def test_a_new_record_is_detected_and_masked(machine, monkeypatch):
    new = Backend(
        name="npu",
        title="NPU",
        survey=lambda env: Survey(visibility.numbered([Card("Accelerator", "n1")] * 2)),
        narrow=lambda cards, env: EnvChange(set={"NPU_VISIBLE": visibility.addresses(cards)}),
        torch_device="npu",
    )
    monkeypatch.setitem(BACKENDS, new.name, new)
    found = machine.detect()
    assert (found.backend, found.arch) == (new, "n1")
    assert found.mask(found.gpus[1:]).set == {"NPU_VISIBLE": "1"}


def test_only_a_vendors_own_kinds_compare_a_backends_name():
    source = ROOT / "runner" / "planrun"
    comparing = set()
    for file in [*(source / "steps").rglob("*.py"), *(source / "worker").rglob("*.py")]:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            text = ast.unparse(node) if isinstance(node, ast.Compare) else ""
            if "backend" in text and any(repr(name) in text for name in BACKENDS):
                comparing.add(file.name)
    assert comparing == {"rocm_sdk.py", "hiprtc_alias.py", "cuda_build.py"}
