"""torch's `load_inline` and `load` in a `function`, on any backend."""

import pytest

from tests.steps.checks.running import BACKEND, HERE, assert_ended, hasty_env, need_host_compiler, run_file

pytestmark = pytest.mark.slow

ENDINGS = {
    "with-bindings": ("passed",),
    "misses-the-last": ("failed", "result[63] is nan"),
    "its-own-reference": ("error", "cannot be its own reference"),
    "lazily": ("passed",),
    "same-source": ("passed",),
    "same-name": ("failed", "x differs from its reference"),
    "typo": ("failed", "cuda.cu", "twoo"),
    "typo-at-import": ("failed", "cuda.cu", "twoo"),
    "typo-and-a-fallback": ("failed", "cuda.cu", "twoo"),
    "operator": ("skipped" if BACKEND == "rocm" else "passed",),
}
ON_CPU = {
    "operator-as-its-own-reference": ("error", "cannot be its own reference"),
    "no-launch": ("error", "the right answer, but launched no kernel"),
    "intrinsic": ("error", "cannot emulate __match_any_sync"),
    "assembly": ("error", "cannot emulate inline assembly"),
}
ENDINGS.update(ON_CPU if BACKEND == "cpu" else {})


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler(python_headers=True)
    env = hasty_env(tmp_path_factory.mktemp("compiler"))
    return run_file(tmp_path_factory.mktemp("inline"), HERE / "inline_extensions.yaml", env=env)


@pytest.mark.parametrize("name", ENDINGS)
def test_the_verdict(outcome, name):
    assert_ended(outcome, name, *ENDINGS[name])


def test_a_run_builds_each_source_once(outcome):
    assert "ninja: no work to do" not in outcome.log("lazily")
    assert "ninja: no work to do" in outcome.log("same-source")
