"""The real pip at less cost, for tests that make many venvs or start pip many times."""

import compileall
import subprocess
import sys
import zipfile
from pathlib import Path

from planrun.host.describe_python import shipped_pip_wheel
from planrun.host.environment import venv_python
from tests.packages.wheels import wheel
from tests.support import built_once

# A step for `setup`, after the venv. pip then starts in a third of the time.
PIP_SERVER = {
    "id": "pip-server",
    "when": {"os": "linux"},
    "run": ["python", "-I", str(Path(__file__).with_name("pip_server.py"))],
    "background": {"ready": {"stdout": "ready"}},
}


def python_with_shared_pip(tmp_path_factory):
    """Return a Python for `venv`. The wheel of pip that it ships only points to one copy, which is compiled already."""
    if not (shipped := shipped_pip_wheel()):
        return sys.executable

    def build(folder):
        with zipfile.ZipFile(shipped) as archive:
            archive.extractall(folder / "pip", [name for name in archive.namelist() if name.startswith("pip/")])
        compileall.compile_dir(folder / "pip", quiet=1)
        pointer = {"pip.pth": f"import sys; sys.path.insert(0, {str(folder / 'pip')!a})"}
        wheel(folder / "wheels", "pip", Path(shipped).name.split("-")[1], files=pointer)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "python"], check=True)
        (next((folder / "python").rglob("site-packages")) / "wheels.pth").write_text(
            f"import sysconfig; sysconfig.get_config_vars()['WHEEL_PKG_DIR'] = {str(folder / 'wheels')!a}"
        )

    return str(venv_python(built_once(tmp_path_factory, "shared-pip", build) / "python"))
