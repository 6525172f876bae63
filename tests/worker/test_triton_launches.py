"""Telling a TF32 product from the code that the real Triton makes, with no GPU."""

import importlib.util

import pytest

from planrun.worker.checks.triton_launches import _has_tf32_dot
from tests.steps.checks.running import HERE
from tests.support import need

pytestmark = pytest.mark.slow


def test_a_float32_dot_is_tf32_on_a_card_that_has_it(project):
    need(importlib.util.find_spec("triton"), "Triton")
    steps = [
        f"""
          - id: {dtype}-{arch}
            env: {{TRITON_KERNEL_DUMP: "1", TRITON_DUMP_DIR: "{project.folder / dtype}-{arch}"}}
            compile:
              file: {HERE / "search" / "operators.py"}
              name: dot_kernel
              signature: {{a: "*{dtype}", b: "*{dtype}", c: "*fp32"}}
              constexprs: {{N: 32}}
              archs: {arch}"""
        for dtype, arch in (("fp32", "sm_90"), ("fp16", "sm_90"), ("fp32", "gfx942"), ("fp32", "gfx1100"))
    ]
    outcome = project.run_with_torch("\n        checks:" + "".join(steps))
    assert outcome.code == 0, outcome
    found = {path.parts[-3]: _has_tf32_dot(path.read_text()) for path in project.folder.glob("fp*/*/dot_kernel.ttir")}
    assert found == {"fp32-sm_90": True, "fp16-sm_90": False, "fp32-gfx942": True, "fp32-gfx1100": False}
