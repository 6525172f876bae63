"""`compile` with real compilers. The cases share one run."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from planrun.devicecode.binaries import read_modules
from tests.devicecode.toolchains import SAXPY, hip_clang, hipcc, hiprtc, nvcc, search_path, tool
from tests.support import ROOT, Project

pytestmark = pytest.mark.slow

JIT_ARCHS = ["gfx90a", "gfx942", "gfx1100", "gfx1151", "gfx1201"]
BARE = {"compiler": "clang", "flags": ["-nogpuinc", "-nogpulib"]}
EMPTY = 'extern "C" __attribute__((global)) void k() {}'
AWKWARD = r"""#define STRING(...) #__VA_ARGS__
#define TEXT(...) STRING(__VA_ARGS__)
static_assert(sizeof(TEXT(WORDS)) == sizeof("a, b $(touch pwned) `touch pwned`;"), "");
static_assert(PLAIN == 7, "");
"""
AWKWARD_DEFINES = ["WORDS=a, b $(touch pwned) `touch pwned`;", "PLAIN=7"]
OWN_MACRO = """#if defined({first}) != defined(FIRST) || defined({second}) != defined(SECOND)
#error wrong macro
#endif
"""
AMD_MACROS = {
    "code": OWN_MACRO.format(first="__gfx90a__", second="__gfx1100__") + EMPTY,
    "archs": ["gfx90a", "gfx1100"],
    "arch_defines": {"GFX90A": "FIRST", "gfx1100": "SECOND", "gfx942": "FIRST"},
}
PROGRAM = {
    "file": ["my src/main.cu", "my src/kernel.cu"],
    "output": "executable",
    "include_dirs": "my include",
    "libraries": ["answer", "my lib/libmore.a"],
    "library_dirs": "my lib",
}

GREEN = {
    "hipcc-by-default": (
        {"code": AWKWARD + EMPTY, "archs": "GFX90a; gfx908", "defines": AWKWARD_DEFINES},
        "gfx908 gfx90a",
    ),
    "features": ({"code": EMPTY, "archs": "gfx90a:XNACK+ gfx90a:xnack-", **BARE}, "gfx90a:xnack+ gfx90a:xnack-"),
    "hipcc-program": ({**PROGRAM, "archs": "gfx90a"}, "gfx90a"),
    "nvcc-program": ({**PROGRAM, "archs": "SM_90"}, "sm_90"),
    "ptx-only": ({"file": str(SAXPY), "archs": "compute_80"}, "compute_80"),
    "spirv": ({"code": "kernel void k(global int* x) { *x = 1; }", "archs": "SPIR-V"}, "spirv"),
    "clang-macros": ({**AMD_MACROS, **BARE}, "gfx90a gfx1100"),
    "hiprtc-macros": (
        {**AMD_MACROS, "code": AWKWARD + AMD_MACROS["code"], "defines": AWKWARD_DEFINES, "compiler": "hiprtc"},
        "gfx90a gfx1100",
    ),
    "nvcc-macros": (
        {
            "code": "#if __CUDA_ARCH__ != OWN\n#error wrong macro\n#endif\n" + AWKWARD + "__global__ void k() {}",
            "archs": ["sm_80", "sm_90a"],
            "arch_defines": {"sm_80": "OWN=800", "sm_90a": "OWN=900"},
            "defines": AWKWARD_DEFINES,
        },
        "sm_80 sm_90a",
    ),
}
RED = {
    "old-hipcc": ({"code": EMPTY, "archs": "gfx942 gfx90a gfx1201"}, "failed", "does not support gfx942, gfx1201"),
    "hiprtc-crash": (
        {"code": EMPTY, "archs": "gfx90a gfx9999", "compiler": "hiprtc"},
        "failed",
        "hipRTC 6.3.42134 does not support gfx9999",
    ),
    "old-sm": ({"code": "__global__ void k() {}", "archs": "sm_20"}, "failed", "does not support sm_20"),
    "optional-but-wrong": (
        {"code": EMPTY, "archs": "gfx9999", "optional": True, **BARE},
        "failed",
        "does not support gfx9999",
    ),
    "source-for-one": (
        {"code": "#ifdef __gfx1100__\n#error not here\n#endif\n" + EMPTY, "archs": "gfx90a gfx1100", **BARE},
        "failed",
        "failed for gfx1100: ",
    ),
    "after-a-warning": (
        {"code": "#warning an error may follow\nint x = nope;", "archs": "gfx90a", **BARE},
        "failed",
        "error: use of undeclared identifier 'nope'",
    ),
    "shell-in-path": ({"file": "$(touch pwned).cu", "archs": "sm_80"}, "error", "nvcc would have a shell interpret"),
    "shell-in-flag": ({"code": EMPTY, "archs": "sm_80", "flags": "-I`touch pwned`"}, "error", "shell interpret -I`"),
    "hiprtc-source": ({"code": "nonsense", "archs": "gfx90a", "compiler": "hiprtc"}, "failed", "unknown type name"),
    "bad-flag": (
        {"code": EMPTY, "archs": "gfx942", "compiler": "clang", "flags": "--no-such"},
        "failed",
        "cannot build even an empty kernel",
    ),
    "dropped": (
        {"code": EMPTY, "archs": "gfx90a gfx942", **BARE, "compiler": "./dropping-clang"},
        "failed",
        "no code for gfx942; it has gfx90a",
    ),
    "bitcode-only": (
        {
            "code": EMPTY,
            "archs": "gfx90a",
            **BARE,
            "flags": [*BARE["flags"], "-emit-llvm", "-c", "--gpu-bundle-output"],
        },
        "failed",
        "gfx90a (bitcode only)",
    ),
    "guarded-out": (
        {"code": f"#ifndef __gfx1100__\n{EMPTY}\n#endif\n", "archs": "gfx90a gfx1100", **BARE},
        "failed",
        "no code for gfx1100; it has gfx90a, gfx1100 (no kernels)",
    ),
    "no-kernel": ({"code": "int x;", "archs": "sm_90 compute_90"}, "failed", "no code for sm_90, compute_90"),
    "idle": ({"code": EMPTY, "archs": "gfx90a", "compiler": "./idle-clang"}, "failed", "but did not write code.hsaco"),
    "no-source": ({"file": "gone.cu", "archs": "gfx90a", **BARE}, "error", "gone.cu does not exist"),
    "no-bitcode": ({"code": EMPTY, "archs": "gfx90a", "bitcode": "gone.bc", **BARE}, "error", "gone.bc does not exist"),
    "missing": ({"code": EMPTY, "archs": "gfx90a", "compiler": "no-clang"}, "error", "no-clang was not found in ROCM_"),
    "too-old": ({"code": EMPTY, "archs": "gfx90a", "compiler": "hipcc", "version": ">=99"}, "error", "hipcc is 5."),
    "no-back-end": (
        {"code": "kernel void k() {}", "archs": "spirv", "compiler": "clang-15", "optional": True},
        "skipped",
        "clang-15 has no spirv64 back end",
    ),
    "skipped": (
        {"code": EMPTY, "archs": "gfx90a", "compiler": "no-clang", "optional": True},
        "skipped",
        "no-clang was not found",
    ),
}


def jit_kernels():
    steps = yaml.safe_load((ROOT / "plans" / "parts" / "checks.yaml").read_text(encoding="utf-8"))["steps"]
    return {step["id"]: step["kernel"] for step in steps if "kernel" in step}


def write_program(project):
    hip = "#ifdef __HIP__\n#include <hip/hip_runtime.h>\n#endif\n"
    project.write("my include/answer.h", 'extern "C" { int answer(); int more(); }\n')
    project.write("my src/main.cu", '#include "answer.h"\nint main() { return answer() + more() - 42; }\n')
    project.write("my src/kernel.cu", hip + "__global__ void k(int* x) { *x = 1; }\n")
    folder = project.write("my lib/answer.c", "int answer() { return 40; }\n").parent
    project.write("my lib/more.c", "int more() { return 2; }\n")
    script = "cc -shared -fPIC answer.c -o libanswer.so && cc -fPIC -c more.c && ar rcs libmore.a more.o"
    subprocess.run(script, shell=True, cwd=folder, check=True)


@pytest.fixture(scope="module")
def project_with_run(tmp_path_factory):
    hiprtc(), hipcc(), nvcc(), tool("clang-15"), tool("cc"), tool("ar")
    project = Project(tmp_path_factory.mktemp("compile"))
    write_program(project)
    project.write("dropping-clang", f'#!/bin/sh\nexec {hip_clang()} "$@" --no-offload-arch=gfx942\n', True)
    project.write("idle-clang", "#!/bin/sh\n", executable=True)
    checks = [{"id": name, "compile": case[0]} for name, case in {**GREEN, **RED}.items()]
    for name, kernel in jit_kernels().items():
        checks.append({"id": name, "compile": {"code": kernel["code"], "archs": JIT_ARCHS, "compiler": "hiprtc"}})
        checks.append({"id": f"{name}-kept", "needs": [name], "run": ["cp", f"${{{{ steps.{name}.path }}}}", name]})
    checks.append({"id": "runs", "needs": ["nvcc-program"], "run": ["${{ steps.nvcc-program.path }}"]})
    checks.append({"id": "valid", "needs": ["spirv"], "run": [tool("spirv-val"), "${{ steps.spirv.path }}"]})
    return project, project.run(yaml.safe_dump({"checks": checks}), env={"PATH": search_path()})


@pytest.fixture(scope="module")
def outcome(project_with_run):
    return project_with_run[1]


@pytest.mark.parametrize("name", GREEN)
def test_the_product_holds_what_was_asked_for(outcome, name):
    assert outcome.statuses[name] == "passed", outcome.steps[name]
    assert outcome.steps[name]["outputs"]["archs"] == GREEN[name][1]


@pytest.mark.parametrize("name", RED)
def test_each_fault_is_named(outcome, name):
    _, status, said = RED[name]
    assert outcome.statuses[name] == status, outcome.steps[name]
    assert said in outcome.steps[name]["message"]


def test_products_work(outcome):
    assert outcome.statuses["runs"] == outcome.statuses["valid"] == "passed"


def test_a_crash_is_in_the_evidence(outcome):
    # hipRTC frees a wild pointer, so the state of the heap decides between SIGSEGV and SIGABRT.
    assert outcome.steps["hiprtc-crash"]["details"].startswith(("it crashed with SIGSEGV", "it crashed with SIGABRT"))


def test_defines_reach_no_shell(project_with_run):
    assert not list(project_with_run[0].folder.rglob("pwned"))


def test_hiprtc_builds_the_shipped_jit_kernels(project_with_run):
    project, outcome = project_with_run
    assert len(jit_kernels()) >= 2
    for name, kernel in jit_kernels().items():
        assert outcome.statuses[name] == "passed", outcome.steps[name]
        (module,) = read_modules(project.folder / name)
        assert [image.arch for image in module.images] == JIT_ARCHS
        assert (project.folder / name).read_bytes().count(f"\0{kernel['name']}.kd\0".encode()) >= len(JIT_ARCHS)


def test_a_binary_from_an_earlier_run_or_attempt_does_not_pass(project):
    # It builds on its first call, and fails; after that it does nothing, and succeeds.
    script = f'[ $# = 1 -o -e called ] && exit 0\ntouch called\n{hip_clang()} "$@"\nexit 1\n'
    project.write("clang", f"#!/bin/sh\n{script}", executable=True)
    step = {"id": "k", "retries": 1, "compile": {"code": EMPTY, "archs": "gfx90a", **BARE, "compiler": "./clang"}}
    for arguments in ((), ("--reuse",)):
        outcome = project.run(yaml.safe_dump({"checks": [step]}), *arguments)
        assert "did not write" in outcome.steps["k"]["message"]


def test_a_clang_without_its_bundler_says_so(project):
    # clang looks for its helpers beside itself, then on PATH.
    real = Path(hip_clang()).resolve()
    folder = project.folder / "llvm" / "bin"
    folder.mkdir(parents=True)
    shutil.copy(real, folder / "clang++")
    (folder / "lld").symlink_to(real.with_name("lld"))
    (folder.parent / "lib").symlink_to(real.parent.parent / "lib")
    step = {"id": "k", "compile": {"code": EMPTY, "archs": "gfx90a gfx942", **BARE, "compiler": "./llvm/bin/clang++"}}
    result = project.run(yaml.safe_dump({"checks": [step]}), env={"PATH": str(folder)}).steps["k"]
    assert result["status"] == "failed"
    assert "needs clang-offload-bundler, which was not found" in result["message"]


def test_rocm_path_comes_before_path(project):
    clang = hip_clang()
    for folder in ("rocm/llvm/bin", "on-path"):
        project.write(f"{folder}/amdclang++", f'#!/bin/sh\nexec {clang} "$@"\n', executable=True)
    (project.folder / "rocm" / "lib").symlink_to(hiprtc().parent)
    compile_ = {"code": EMPTY, "archs": "gfx1151", "flags": BARE["flags"]}
    checks = [
        {"id": "home", "env": {"ROCM_PATH": str(project.folder / "rocm")}, "compile": compile_},
        {"id": "path", "compile": {**compile_, "compiler": "amdclang++"}},
        {
            "id": "library",
            "env": {"ROCM_PATH": str(project.folder / "rocm")},
            "compile": {"code": EMPTY, "archs": "gfx1151", "compiler": "hipRTC"},
        },
    ]
    env = {"PATH": f"{project.folder / 'on-path'}{os.pathsep}{os.defpath}"}
    outcome = project.run(yaml.safe_dump({"checks": checks}), env=env)
    used = {name: Path(step["outputs"]["compiler"]) for name, step in outcome.steps.items()}
    assert used["home"] == project.folder / "rocm/llvm/bin/amdclang++"
    assert used["path"] == project.folder / "on-path/amdclang++" or Path("/opt/rocm").exists()
    assert used["library"] == hiprtc().resolve()


@pytest.mark.portable
def test_impossible_settings_are_plan_errors(project):
    cases = {
        "{archs: gfx90a}": "give either `file` or `code`",
        "{code: x, archs: mi300}": "'mi300' is not the name of an architecture",
        "{code: x, archs: ' '}": "no architecture is named",
        "{code: x, archs: [gfx90a, sm_90]}": "mixes AMD's and NVIDIA's",
        "{code: x, archs: gfx90a, compiler: nvcc}": "nvcc does not build for AMD's",
        "{code: x, archs: gfx90a, compiler: hiprtc, output: shared}": "hipRTC gives device code only",
        "{code: x, archs: spirv, output: object}": "OpenCL C gives device code only",
        "{file: [a, b], archs: gfx90a}": "several files need",
        "{code: x, archs: gfx90a, libraries: m}": "libraries need",
        "{code: x, archs: sm_90, bitcode: a.bc}": "`bitcode` is for AMD's",
        "{code: x, archs: gfx90a, arch_defines: {cdna: A}}": "the key 'cdna' of `arch_defines`",
        "{code: x, archs: gfx90a, defines: -DA}": "NAME or NAME=VALUE",
    }
    outcome = project.validate("checks:\n" + "".join(f"  - compile: {case}\n" for case in cases))
    assert outcome.code == 2
    for line, said in enumerate(cases.values(), start=2):
        assert any(f"plan.yaml:{line}:" in text and said in text for text in outcome.text.splitlines()), outcome


def test_the_composable_kernel_recipe(project):
    hipcc()
    shutil.copytree(ROOT / "docs" / "cookbook" / "composable-kernel", project.folder, dirs_exist_ok=True)
    arguments = "run", "plan.yaml", "--backend", "cpu", "--out", "out"
    outcome = project.planrun(*arguments)
    assert outcome.code == 0, outcome
    assert outcome.steps["library"]["outputs"]["archs"] == "gfx908 gfx90a"
    shown = project.planrun(*arguments, "--dry-run").stdout
    for words in ("-DCK_AMD_GPU_GFX908", "-DCK_AMD_GPU_GFX90A", "-fPIC -fvisibility=hidden -std=c++17", "-x hip"):
        assert words in shown
    assert "-Xclang -mlink-builtin-bitcode -Xclang" in shown
