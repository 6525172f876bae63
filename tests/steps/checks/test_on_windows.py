from tests.host.support import on_windows
from tests.standins.visual_studio import install_visual_studio
from tests.steps.checks.running import HERE, assert_ended, run_file

pytestmark = on_windows


def test_barriers_work_on_win32_fibers_with_visual_studios_compiler(tmp_path):
    env = {**install_visual_studio(tmp_path / "c"), "CXX": ""}
    outcome = run_file(tmp_path, HERE / "right.yaml", "-k", "warp-operations", env=env)
    assert_ended(outcome, "warp-operations", "passed")
    outcome = run_file(tmp_path, HERE / "whole_files.yaml", "-k", "sample-template", env=env)
    assert_ended(outcome, "sample-template-in-a-namespace", "passed")
