"""What the real loader makes of really compiled libraries."""

import os

import pytest

from tests.doctor.environments import CUDA, LOADS, doubts, fault
from tests.support import WINDOWS

pytestmark = pytest.mark.slow
on_windows = [pytest.mark.portable, pytest.mark.skipif(not WINDOWS, reason="runs on Windows, and in `nox -s wine`")]
EXPORT = 'extern "C" __declspec(dllexport) '


def torch_with_cudart(venv, calls="void old_entry();"):
    """As NVIDIA's wheels are laid out: torch finds the runtime by a RUNPATH, which LD_LIBRARY_PATH comes before."""
    cudart = venv.compile("libcudart.so.99", "void old_entry() {} void new_entry() {}")
    options = ["-Wl,--enable-new-dtags,-rpath,$ORIGIN/../../nvidia/lib"]
    deps = venv.compile("libtorch_global_deps.so", f"{calls} void f() {{ {calls[5:]} }}", cudart, options=options)
    venv.add("nvidia-cuda-runtime", "13.0", {"nvidia/lib/libcudart.so.99": cudart})
    venv.add_torch(**CUDA, files={"torch/lib/libtorch_global_deps.so": deps}, requires=["nvidia-cuda-runtime"])
    return venv.compile("system/libcudart.so.99", "void old_entry() {}")


def versioned(venv, name, version):
    script = venv.project.write("versions.map", f"{version} {{ global: *; }};")
    return venv.compile(name, "void entry() {}", options=[f"-Wl,--version-script={script}"])


def test_a_library_that_torch_needs_and_nothing_ships_is_named(venv):
    deps = venv.compile("libtorch_global_deps.so", "", venv.compile("librocprofiler-sdk.so.1"))
    venv.add_torch(files={"torch/lib/libtorch_global_deps.so": deps})
    told = fault(venv.doctor("libraries"), "libraries")
    assert "torch 2.13.0+cpu needs librocprofiler-sdk.so.1, which the loader does not find" in told


def test_an_extension_that_the_package_does_not_import_is_loaded_too(venv):
    venv.add_torch()
    lacking = venv.compile("ext.so", "", venv.compile("libabsent.so.2"))
    venv.add("vllm", "1.0", {"vllm/__init__.py": "", "vllm/_C.abi3.so": lacking}, ["torch"])
    venv.add("cut", "1.0", {"cut/__init__.py": "", "cut/_C.so": "\x7fELF"}, ["torch"])
    optional = {"speed/__init__.py": "", "speed/aio.so": lacking, "speed/adam.so": venv.compile("adam.so")}
    venv.add("speed", "1.0", optional, ["torch"])
    outcome = venv.doctor("libraries")
    assert "vllm 1.0 needs libabsent.so.2" in fault(outcome, "libraries")
    assert "cut 1.0 has a library that does not load, _C.so" in fault(outcome, "libraries")
    assert "speed" not in fault(outcome, "libraries")
    assert "speed 1.0 needs libabsent.so.2" in outcome.report["warnings"][0]


def test_a_deleted_library_is_traced_to_its_package(venv):
    torch_with_cudart(venv)
    (venv.site / "nvidia/lib/libcudart.so.99").unlink()
    outcome = venv.doctor("libraries", "files")
    assert "nvidia-cuda-runtime 13.0 has lost 1 file" in outcome.report["warnings"][0]
    assert "--force-reinstall --no-deps nvidia-cuda-runtime==13.0" in fault(outcome, "libraries")


def test_an_older_copy_on_ld_library_path_that_breaks_torch_is_red_and_a_hint(venv):
    system = torch_with_cudart(venv, "void new_entry();")
    env = {"LD_LIBRARY_PATH": f"{system.parent}:/elsewhere"}
    told = fault(venv.doctor("libraries", env=env), "libraries")
    assert f"LD_LIBRARY_PATH makes the loader take {system}, and not the copy that nvidia-cuda-runtime 13.0" in told
    assert "`export LD_LIBRARY_PATH=/elsewhere`" in told
    [[hint]] = venv.hints("import torch", env=env)
    assert "undefined symbol" in hint["evidence"]
    assert str(system) in hint["cause"]


def test_a_folder_on_ld_library_path_is_blamed_if_torch_imports_without_it(venv, project):
    system = venv.compile("system/libnuma.so.99", "void entry() {}")
    deps = venv.compile(
        "libtorch_global_deps.so", "void entry(); void f() { entry(); }", system, options=["-Wl,-z,now"]
    )
    venv.add_torch(files={"torch/lib/libtorch_global_deps.so": deps})
    stub = venv.compile("stubs/libnuma.so.99")
    outcome = venv.doctor("libraries", "imports", env={"LD_LIBRARY_PATH": f"{stub.parent}:{system.parent}"})
    for subject in ("libraries", "imports"):
        assert f"can be imported only without {stub.parent} in LD_LIBRARY_PATH" in fault(outcome, subject)
        assert f"`export LD_LIBRARY_PATH={system.parent}`" in fault(outcome, subject)


def test_another_copy_that_loads_is_a_warning_and_an_equal_one_is_nothing(venv):
    system = torch_with_cudart(venv)
    assert "`unset LD_PRELOAD`" in doubts(venv.doctor("libraries", env={"LD_PRELOAD": str(system)}))
    assert doubts(venv.doctor("libraries", env={"LD_LIBRARY_PATH": str(venv.built)})) == ""


def test_a_glibc_or_libstdcxx_that_is_too_old_is_named(venv):
    venv.add_torch()
    for name, library, version in (("a", "libc.so.6", "GLIBC_9.99"), ("b", "libstdc++.so.6", "GLIBCXX_3.4.99")):
        newer = versioned(venv, f"newer/{library}", version)
        extension = venv.compile("_C.so", "void entry(); void f() { entry(); }", newer, options=["-nostdlib"])
        venv.add(name, "1.0", {f"{name}/__init__.py": "", f"{name}/_C.so": extension}, ["torch"])
    told = fault(venv.doctor("libraries"), "libraries")
    assert "a 1.0 needs GLIBC_9.99" in told
    assert "This system has glibc 2." in told
    assert "b 1.0 needs GLIBCXX_3.4.99" in told


def test_a_package_that_needs_a_gpus_driver_is_only_a_warning_on_a_machine_with_none(venv):
    venv.add_torch(**CUDA)
    extension = venv.compile("_C.so", "", venv.compile("libnvcuda.so.1"))
    venv.add("vllm", "1.0", {"vllm/__init__.py": LOADS.format("_C.so"), "vllm/_C.so": extension}, ["torch"])
    assert "It wants a GPU" in doubts(venv.doctor("libraries", "imports"))


class TestOnWindows:
    pytestmark = on_windows

    def test_the_dll_that_windows_does_not_name_is_named_and_found_on_path(self, venv):
        sycl = venv.compile("oneapi/sycl8.dll", EXPORT + "void entry() {}")
        c10 = venv.compile("c10_xpu.dll", f'extern "C" void entry(); {EXPORT} void f() {{ entry(); }}', sycl)
        venv.add_torch(files={"torch/lib/c10_xpu.dll": c10})
        env = {"PATH": f"{sycl.parent};{os.environ['PATH']}"}
        told = fault(venv.doctor("libraries", env=env), "libraries")
        assert "needs sycl8.dll, which the loader does not find" in told
        assert "os.add_dll_directory" in told
        [[hint]] = venv.hints("import torch")
        assert "sycl8.dll" in hint["cause"]

    def test_another_copy_on_path_is_a_warning(self, venv):
        other = venv.compile("sdk/amdhip64_7.dll", EXPORT + "void old() {}")
        own = venv.compile("amdhip64_7.dll", EXPORT + "void old() {}" + EXPORT + "void newer() {}")
        venv.add_torch()
        files = {
            "hip/__init__.py": "import ctypes; ctypes.CDLL('amdhip64_7.dll', winmode=0)",
            "hip/amdhip64_7.dll": own,
        }
        venv.add("hip", "1.0", files, ["torch"])
        warnings = doubts(venv.doctor("libraries", env={"PATH": f"{other.parent};{os.environ['PATH']}"}))
        assert f"PATH makes the loader take {other}" in warnings
