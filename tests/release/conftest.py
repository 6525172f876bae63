import os
import shutil

import pytest

from tests.release.surface import STORED


@pytest.fixture
def project(project):
    """With the stored plans in it, the stored reports in reports/, and none of this machine's settings for pip."""
    shutil.copytree(STORED / "plans", project.folder, dirs_exist_ok=True)
    shutil.copytree(STORED / "reports", project.folder / "reports")
    project.env = {name: value for name, value in project.env.items() if not name.startswith(("PIP_", "UV_"))}
    project.env["PIP_CONFIG_FILE"] = os.devnull
    return project
