"""Real tools, made to fail by a plan, get the right hint in the words that they use today."""

import importlib.util
import os
import shutil
import socket
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.packages.quick_pip import PIP_SERVER
from tests.support import WINDOWS, Project, need

pytestmark = [pytest.mark.slow, pytest.mark.skipif(WINDOWS, reason="Linux's compilers")]

TORCH = Path(importlib.util.find_spec("torch").origin).parent
CLANG = shutil.which("clang++-22") or "clang++"
HIP = f"{CLANG} -x hip -nogpuinc -fsyntax-only empty.cu"
SOURCES = {
    "empty.cu": "",
    "toolkit/bin/nvcc": "#!/bin/sh\necho 'Cuda compilation tools, release 12.8, V12.8.93'",
    "python.cpp": "#include <Python.h>",
    "math.cpp": "#include <cmath>",
    "torch.cpp": "#include <ATen/ATen.h>",
    "stale.cpp": "namespace c10 { void gone(); } void call() { c10::gone(); }",
    "noisy.cpp": "#warning No space left on device\nint f() { int unused; }",
    "wrong.cpp": "int f() { return undeclared; }",
}
# The hint that is expected: the tool that it takes, and the step.
TOOLS = {
    "python-headers-missing": ("g++", "g++ -fsyntax-only python.cpp"),
    "cxx-standard-too-old": ("g++", f"g++ -std=c++14 -Wfatal-errors -fsyntax-only -I '{TORCH}/include' torch.cpp"),
    "hip-flags-given-to-gcc": ("g++", "g++ --offload-arch=gfx90a -c math.cpp"),
    "extension-built-for-another-torch": ("g++", "g++ -shared -fPIC stale.cpp -o stale.so; python -c 'import stale'"),
    "extension-imported-before-torch": (
        "g++",
        f"g++ -shared -x c++ empty.cu -L '{TORCH}/lib' -Wl,--no-as-needed -lc10 -o early.so; python -c 'import early'",
    ),
    "cxx-headers-missing": (CLANG, f"{CLANG} -nostdinc++ -fsyntax-only math.cpp"),
    "gfx-target-unknown": (CLANG, f"{HIP} -nogpulib --offload-arch=gfx9999"),
    "rocm-device-library-missing": (CLANG, f"{HIP} --offload-arch=gfx1151 --rocm-path=. --rocm-device-lib-path=."),
    "cuda-architecture-unknown": ("nvcc", "nvcc -arch=sm_999 -c empty.cu"),
    "hipcc-chose-nvcc": ("nvcc", "nvcc --offload-arch=gfx90a -c empty.cu"),
    "amdgpu-driver-not-loaded": ("rocminfo", "rocminfo"),
    "installed-files-damaged": ("bash", "echo short >cut.so; python -c 'import cut'"),
    "too-many-open-files": ("bash", """ulimit -n 50; python -c '[open("empty.cu") for _ in range(99)]'"""),
    "disk-full": ("bash", """python -c 'open("/dev/full", "wb", 0).write(b"x")'"""),
}
WITH_TORCH = {
    "gpu-asked-for-on-cpu-backend": "import torch; torch.ones(1).cuda()",
    "cuda-toolkit-mismatch": (
        "import os, torch; from torch.utils import cpp_extension\n"
        "os.chmod('toolkit/bin/nvcc', 0o755); torch.version.cuda, cpp_extension.CUDA_HOME = '13.0', 'toolkit'\n"
        "cpp_extension._check_cuda_version('g++', torch.torch_version.TorchVersion('12.2.0'))"
    ),
    "ninja-missing": (
        "import os; from torch.utils import cpp_extension\n"
        "os.environ['PATH'] = ''; cpp_extension.verify_ninja_availability()"
    ),
    "rendezvous-port-taken": (
        "import socket, torch.distributed as d; held = socket.create_server(('127.0.0.1', 0))\n"
        "d.TCPStore('127.0.0.1', held.getsockname()[1], 1, True)"
    ),
}
WRONG_SHAPES = "import torch; torch.ones(2, 3) @ torch.ones(2, 3)"
# One import of torch serves them all. Each script fails in a fork, and a step of its own then fails with that output.
FORK_EACH = """
    import os, runpy, sys, traceback, torch.distributed, torch.utils.cpp_extension
    for name in sys.argv[1:]:
        if not os.fork():
            os.dup2(os.open(f"{name}.txt", os.O_WRONLY | os.O_CREAT), 2)
            try:
                runpy.run_path(f"{name}.py")
            except Exception:
                traceback.print_exc()
            os._exit(0)
        os.wait()
        assert "Traceback" in open(f"{name}.txt").read(), f"{name} did not fail"
    os._exit(0)
    """
NO_HINT = {
    "compile-error": {"run": "g++ -Wall -fsyntax-only noisy.cpp wrong.cpp"},
    "wrong-shapes": {"needs": "torch", "run": "cat wrong-shapes.txt >&2; false"},
    "not-printed": {"run": "true", "expect": {"stderr": {"contains": "[Errno 28] No space left on device"}}},
    "in-the-command": {"run": ["grep", "GPU has fallen off the bus", "empty.cu"]},
    "crash": {"run": ["python", "-c", "import os; os.abort()"]},
}


def hints(run, name):
    assert run.statuses[name] == "failed", run
    return [hint["id"] for hint in run.steps[name]["hints"]]


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tools"))
    for name, text in SOURCES.items():
        project.write(name, text + "\n")
    checks = [{"id": name, "run": script} for name, (_, script) in TOOLS.items()]
    scripts = {**WITH_TORCH, "wrong-shapes": WRONG_SHAPES}
    for name, code in {**scripts, "fork_each": FORK_EACH}.items():
        project.write(f"{name}.py", code)
    checks.append({"id": "torch", "run": ["python", "fork_each.py", *scripts]})
    checks += [{"id": name, "needs": "torch", "run": f"cat {name}.txt >&2; false"} for name in WITH_TORCH]
    checks += [{"id": name, **step} for name, step in NO_HINT.items()]
    checks.append({"id": "green", "run": "echo 'OSError: [Errno 28] No space left on device'"})
    return project.run_with_torch(yaml.safe_dump({"checks": checks}), env={"LC_ALL": "C", "CUDA_VISIBLE_DEVICES": ""})


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_s_failure_is_explained(tools, name):
    need(shutil.which(TOOLS[name][0]), TOOLS[name][0])
    if name == "amdgpu-driver-not-loaded" and os.path.exists("/sys/module/amdgpu"):
        pytest.skip("the driver is loaded here")
    assert hints(tools, name) == [name], tools.log(name)


@pytest.mark.parametrize("name", WITH_TORCH)
def test_torch_s_failure_is_explained(tools, name):
    if name == "gpu-asked-for-on-cpu-backend" and list(TORCH.glob("lib/libtorch_[ch][ui][dp]*")):
        pytest.skip("this torch is a GPU build")
    assert hints(tools, name) == [name], tools.log(name)


@pytest.mark.parametrize("name", NO_HINT)
def test_an_ordinary_failure_gets_no_hint(tools, name):
    assert hints(tools, name) == []


def test_a_green_step_gets_no_hint(tools):
    assert (tools.statuses["green"], tools.steps["green"]["hints"]) == ("passed", [])


def test_a_hint_reaches_every_report(tools):
    [hint] = tools.steps["disk-full"]["hints"]
    assert "[Errno 28] No space left on device" in hint["evidence"]
    reports = [(tools.out / name).read_text(encoding="utf-8") for name in ("junit.xml", "report.html")]
    for text in (tools.text, *reports):
        assert hint["cause"] in " ".join(text.split())
        assert hint["remedy"] in " ".join(text.split())


def write_wheel(folder, name, version, tag="py3-none-any", requires=()):
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        needs = "".join(f"Requires-Dist: {line}\n" for line in requires)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")


INSTALLERS = ("uv", "pip")
INSTALLS = {
    "no-wheel-for-this-python": {"packages": "torchaudio"},
    "version-not-on-this-index": {"packages": "torch==9.9"},
    "rocm-build-partly-published": {"packages": "rocm"},
    "torch-packages-conflict": {"packages": ["torchvision", "torch==2.1"]},
    "wheel-hash-mismatch": {"requirements": "hashes.txt"},
    "build-isolation-hides-torch": {"packages": "./source"},
    "index-unreachable": {"packages": "torch"},
}


@pytest.fixture(scope="module")
def installs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("installs"))
    wheels = project.write("wheels/README", "").parent
    write_wheel(wheels, "torchaudio", "2.0", "cp36-cp36m-linux_x86_64")
    write_wheel(wheels, "torchvision", "0.15", requires=["torch==2.0"])
    write_wheel(wheels, "rocm", "7.13", requires=["rocm-sdk-core==7.13"])
    write_wheel(wheels, "torch", "2.0")
    write_wheel(wheels, "torch", "2.1")
    project.write("hashes.txt", f"torch==2.0 --hash=sha256:{'0' * 64}")
    project.write("source/pyproject.toml", '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]')
    project.write("source/b.py", "def get_requires_for_build_wheel(config_settings=None): import torch")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        checks = []
        for name, keys in INSTALLS.items():
            source = {"index_url": wheels.as_uri(), "find_links": "wheels"}
            if name == "index-unreachable":
                source = {"index_url": f"http://127.0.0.1:{closed.getsockname()[1]}/simple"}
            checks += [{"id": f"{tool}-{name}", "pip": {**keys, **source, "installer": tool}} for tool in INSTALLERS]
        env = {"PIP_CONFIG_FILE": os.devnull, "PIP_RETRIES": "1", "UV_HTTP_RETRIES": "0", "NO_PROXY": "127.0.0.1"}
        project.env = {name: value for name, value in project.env.items() if not name.startswith(("PIP_", "UV_"))}
        plan = {"setup": [{"venv": {}}, PIP_SERVER], "checks": checks}
        return project.run(yaml.safe_dump(plan), "-j1", env=env)


@pytest.mark.parametrize("name", INSTALLS)
@pytest.mark.parametrize("installer", INSTALLERS)
def test_an_installer_s_failure_is_explained(installs, installer, name):
    step = f"{installer}-{name}"
    left_to_pip = name in ("wheel-hash-mismatch", "build-isolation-hides-torch", "index-unreachable")
    assert installs.steps[step]["message"].startswith("pip" if left_to_pip else installer), installs
    assert hints(installs, step) == [name], installs.log(step)
