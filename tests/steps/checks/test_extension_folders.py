"""Users' folders of every shape, and the ways in which a call could miss the extension."""

import shutil
import sysconfig

import pytest
import yaml

from tests.steps.checks.running import HERE, assert_ended, need_host_compiler
from tests.support import Project

pytestmark = pytest.mark.slow

MODULE = """
    #include <Python.h>
    static PyObject* twice(PyObject*, PyObject* n) { return PyNumber_Add(n, n); }
    PyMODINIT_FUNC PyInit_NAME() {
      static PyMethodDef methods[] = {{"twice", twice, METH_O, nullptr}, {}};
      static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "NAME", nullptr, -1, methods};
      return PyModule_Create(&definition);
    }
"""
SETUP = "from setuptools import Extension, setup\nsetup(name='x', ext_modules=[Extension({!r}, ['m.cpp'])], {})\n"
CASES = {
    "source-layout": ("src-layout", "pkg.inner.twice", "passed", ""),
    "in-the-plans-own-folder": (".", "top.twice", "passed", ""),
    "built-in-place": ("in-place", "top.twice", "passed", ""),
    "no-such-module": (".", "os.getpid", "error", "the extension has no module os; it built top."),
    "no-such-function": (".", "top.thrice", "error", "top has no thrice; it has twice"),
    "no-such-operator": (".", "torch.ops.top.twice", "error", "is not registered by top."),
    "an-operator-of-torchs": (".", "torch.ops.aten.add", "error", "is not the extension's: torch has it already"),
    "shadowed": ("shadowed", "json.twice", "error", "json is not the extension's module"),
    "stale": ("stale", "top.twice", "failed", "setup.py succeeded, but built no extension"),
    "setup-raises": ("raises", "top.twice", "failed", "setup.py failed: KeyError: 'SDK'"),
    "cannot-link": ("cannot-link", "top.twice", "failed", "no_such_library"),
    "gpu-only": ("gpu-only", "top.twice", "failed", "setup.py names the source lost.cu, which is not there"),
    "kernels-left-out": ("fallback", "top.twice", "error", "such as gpu/k.cu, so no kernel was checked"),
    "no-setup": ("src-layout/src", "top.twice", "error", "has no setup.py"),
    "no-folder": ("nowhere", "top.twice", "error", "there is no folder"),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler(python_headers=True)
    project = Project(tmp_path_factory.mktemp("a földer (x86)"))

    def folder(path, module, options=""):
        project.write(f"{path}/m.cpp", MODULE.replace("NAME", module.rpartition(".")[2]))
        project.write(f"{path}/setup.py", SETUP.format(module, options))

    folder(".", "top")
    folder("in-place", "top", "script_args=['build_ext', '--inplace']")
    folder("shadowed", "json")
    folder("fallback", "top")
    project.write("fallback/gpu/k.cu", "")
    folder("src-layout", "pkg.inner", "packages=['pkg'], package_dir={'': 'src'}")
    project.write("src-layout/src/pkg/__init__.py", "")
    folder("cannot-link", "top", "options={'build_ext': {'libraries': 'no_such_library'}}")
    project.write(
        "stale/setup.py", "import os\nassert os.listdir() == ['setup.py']\nprint('cores', os.environ['MAX_JOBS'])"
    )
    for product in (f"top{sysconfig.get_config_var('EXT_SUFFIX')}", "top.so", "build/m.o", "venv/pyvenv.cfg"):
        project.write(f"stale/{product}", "from an earlier build")
    project.write("raises/setup.py", "print('error: only a remark'); {}['SDK']")
    project.write(
        "gpu-only/setup.py", "from torch.utils.cpp_extension import CUDAExtension\nCUDAExtension('top', ['lost.cu'])"
    )
    shutil.copytree(HERE / "extensions" / "faulty", project.folder / "faulty")
    call = {"args": [{"name": "n", "value": 21}], "equals": {"result": "2 * n"}}
    checks = [{"id": name, "extension": {"path": case[0], "call": case[1], **call}} for name, case in CASES.items()]
    add_one = {"args": [{"name": "x", "shape": [9], "fill": "rand"}], "equals": {"result": "x + 1"}}
    checks.append({"id": "through-torch", "extension": {"path": "faulty", "call": "faulty.add_one", **add_one}})
    return project.run_with_torch(yaml.safe_dump({"checks": checks}))


@pytest.mark.parametrize("name", CASES)
def test_the_verdict(outcome, name):
    assert_ended(outcome, name, *CASES[name][2:])


def test_torchs_build_copes_with_the_folders_name(outcome):
    assert_ended(outcome, "through-torch", "passed")


def test_a_build_is_told_its_share_of_the_cores(outcome):
    assert int(outcome.log("stale").partition("cores ")[2].split()[0]) >= 1
