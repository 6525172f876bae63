"""What is installed: requirements, files, shadows, companions and imports."""

import json
import os
import re
import subprocess

import pytest
import uv

from tests.doctor.environments import CUDA, LOADS, ROCM, Venv, doubts, fault, printing
from tests.packages.wheels import wheel
from tests.support import WINDOWS

PACKAGES = ("requirements", "files", "shadowing", "companions", "imports", "libraries")


def test_missing_and_wrong_versions_are_red_with_extras_and_markers_obeyed(venv):
    needs = ["absent>=1", "old>=2", "sdk[libraries]", "never; python_version < '3'", "docs; extra == 'docs'"]
    venv.add("app", "1.0", requires=needs)
    venv.add("old", "1.5")
    venv.add("sdk", "7.0", requires=["sdk-libraries==7.0; extra == 'libraries'"])
    told = fault(venv.doctor("requirements"), "requirements")
    assert "app 1.0 requires absent>=1, but it is not installed, and 2 more" in told
    assert "app 1.0 requires old>=2, but old 1.5 is installed" in told
    assert "sdk 7.0 requires sdk-libraries==7.0" in told


@pytest.mark.slow
def test_a_remedy_can_be_pasted_for_uvs_venv_with_no_pip_and_a_space_in_its_path(project):
    venv = Venv(project, "my venv", uv=uv.find_uv_bin())
    venv.add("app", "1.0", requires=["lib>=2"])
    wheel(project.folder / "wheels", "lib", "2.1")
    env = {"PATH": f"{os.path.dirname(uv.find_uv_bin())}:{os.environ['PATH']}", "UV_CACHE_DIR": str(venv.built)}
    [command] = re.findall("`(.*)`", fault(venv.doctor("requirements", env=env), "requirements"))
    subprocess.run(f"{command} --no-config --no-index -f wheels", shell=True, check=True, cwd=project.folder, env=env)
    assert doubts(venv.doctor("requirements")) == ""


def test_a_remedy_keeps_torch_and_takes_each_package_from_where_it_came(venv):
    venv.add_torch(**ROCM, requires=["sympy>=1.13"])
    venv.add("sympy", "1.14", {"sympy/__init__.py": "", "sympy/lost.py": ""})
    (venv.site / "sympy/lost.py").unlink()
    venv.add("timm", "1.0", requires=["torchvision", "einops", "clip @ git+https://git.example/clip.git"])
    info = venv.add("in-house", "1.0", {"in_house/__init__.py": "1 / 0"}, ["torch"])
    origin = {"url": "https://git.example/ours.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (info / "direct_url.json").write_text(json.dumps(origin))
    venv.add("torch-geometric", "2.8", {"torch_geometric/__init__.py": "1 / 0"}, installer="conda")
    outcome = venv.doctor("requirements", "imports", "files")
    told = fault(outcome, "requirements") + fault(outcome, "imports")
    assert "torchvision torch==2.13.0+rocm7.2 --index-url https://download.pytorch.org/whl/rocm7.2`" in told
    assert "einops torch==2.13.0+rocm7.2`" in told
    assert "'clip @ git+https://git.example/clip.git'" in told
    assert "--no-deps git+https://git.example/ours.git@abc`" in told
    assert f"`conda install -p {venv.folder} --force-reinstall torch-geometric`" in told
    assert "--no-deps sympy==1.14`" in outcome.report["warnings"][0]


def test_shared_files_have_a_remedy_that_ends_the_red(venv):
    venv.add("app", "1.0", requires=["opencv-python", "opencv-python-headless"])
    for name in ("opencv-python", "opencv-python-headless"):
        venv.add(name, "4.13", {"cv2/__init__.py": f"build = {name!r}"})
    stale = venv.add("lib", "1.0", {"lib.py": "old = 1"})
    os.utime(stale, (0, 0))
    venv.add("lib", "2.0", {"lib.py": "new = 1"})
    outcome = venv.doctor("files")
    assert f"Keep one: delete {stale}, then run" in fault(outcome, "files")
    assert "opencv" in outcome.report["warnings"][0] and "opencv" not in fault(outcome, "files")


def test_a_torch_that_lost_modules_and_an_editable_install_that_was_moved_are_red(venv, project):
    venv.add_torch(files={"torch/optim/sgd.py": ""})
    (venv.site / "torch/optim/sgd.py").unlink()
    info = venv.add("research", "0.1", {"_research.pth": str(project.folder / "moved")}, ["torch"])
    origin = {"url": (project.folder / "moved").as_uri(), "dir_info": {"editable": True}}
    (info / "direct_url.json").write_text(json.dumps(origin))
    outcome = venv.doctor("files", "imports")
    assert "torch 2.13.0+cpu has lost 1 file" in fault(outcome, "files")
    assert "research 0.1 cannot be imported" in fault(outcome, "imports")
    (venv.site / "torch/__init__.py").unlink()
    assert "because torch 2.13.0+cpu has lost 2 files" in fault(venv.doctor("imports"), "imports")


def test_a_torch_has_no_code_for_another_vendors_gpu_that_is_asked_about(venv):
    venv.add_torch(**CUDA)
    told = fault(venv.doctor("torch-build", options=["--var", "gpu_arch=gfx1151"]), "torch-build")
    assert "is a CUDA build, and has no code for gfx1151" in told


def test_damaged_metadata_and_what_conda_installed_are_only_warnings(venv):
    venv.add(
        "from-conda", "1.0", requires=["absent", "not a requirement!", "x; python_version ~= 'a'"], installer="conda"
    )
    (venv.add("garbled", "1.0") / "METADATA").write_bytes(b"\xff\xfe\0")
    (venv.add("emptied", "1.0") / "METADATA").unlink()
    (venv.add("odd", "not.a.version") / "RECORD").write_bytes(b'"\0\xff\n,,\n')
    venv.add("user", "1.0", requires=["odd>=1"])
    venv.add_torch()
    warnings = doubts(venv.doctor(*PACKAGES))
    assert "from-conda 1.0 requires absent" in warnings
    assert "garbled-1.0.dist-info is damaged" in warnings
    assert "emptied-1.0.dist-info is damaged" in warnings


def test_two_tritons_own_the_same_files_and_the_one_that_torch_requires_is_kept(venv):
    venv.add_torch(**ROCM, requires=["triton-rocm==3.7.1"])
    venv.add("triton-rocm", "3.7.1", {"triton/__init__.py": "amd = 1", "triton/backends/amd/driver.py": ""})
    venv.add("triton", "3.6.0", {"triton/__init__.py": "nvidia = 1"})
    told = fault(venv.doctor("files"), "files")
    assert "triton 3.6.0 and triton-rocm 3.7.1 own the same 1 file" in told
    assert "--no-deps triton-rocm==3.7.1 --index-url https://download.pytorch.org/whl/rocm7.2" in told
    [[hint]] = venv.hints(printing("RuntimeError: Internal Triton PTX codegen error:\nptxas fatal : Value 'sm_110'"))
    assert hint["id"] == "examine:files"


def test_another_vendors_triton_in_place_of_torchs_is_red(venv):
    venv.add_torch(**ROCM, requires=["triton-rocm==3.7.1"])
    venv.add("triton", "3.6.0", {"triton/__init__.py": "", "triton/backends/nvidia/driver.py": ""})
    outcome = venv.doctor("requirements", "companions")
    assert "triton 3.6.0, another vendor's or release's, is installed in its place" in fault(outcome, "requirements")
    assert "triton 3.6.0 cannot compile for ROCm" in fault(outcome, "companions")


@pytest.mark.slow
def test_a_module_in_the_current_folder_or_on_pythonpath_shadows_an_installed_one(venv, project):
    venv.add_torch(requires=["sympy"])
    venv.add("sympy", "1.14")
    project.write("torch.py", "")
    project.write("cmd.py", "")
    project.write("glob.py", "")  # which this torch imports
    extra = project.write("extra/sympy.py", "").parent
    outcome = venv.doctor("shadowing", env={"PYTHONPATH": f"{project.env['PYTHONPATH']}{os.pathsep}{extra}"})
    assert "torch.py shadows torch 2.13.0+cpu" in fault(outcome, "shadowing")
    assert "sympy.py shadows sympy 1.14" in fault(outcome, "shadowing")
    assert "glob.py shadows the standard library's glob" in fault(outcome, "shadowing")
    assert "cmd.py shadows the standard library's cmd" in outcome.report["warnings"][0]


def test_companions_of_another_torch_or_vendor_are_red_and_their_remedy_keeps_torch(venv):
    venv.add_torch(**ROCM)
    venv.add("torchvision", "0.27.0", requires=["torch==2.12.0"])
    venv.add("torchaudio", "2.11.0+cu130", requires=["torch"])
    venv.add("flash-attn", "2.8.3+rocm7torch2.8", {"flash_attn/__init__.py": "import gone"}, ["torch"])
    outcome = venv.doctor("companions", "requirements")
    told = fault(outcome, "companions")
    assert outcome.steps["requirements"]["hints"][0]["remedy"] in told
    assert "torchvision 0.27.0 requires torch==2.12.0, but this is torch 2.13.0+rocm7.2" in told
    assert "torchaudio 2.11.0+cu130 is a CUDA build, but torch 2.13.0+rocm7.2 is a ROCm build" in told
    assert "was built for torch 2.8" in told
    assert "torchvision torch==2.13.0+rocm7.2 --index-url https://download.pytorch.org/whl/rocm7.2" in told


@pytest.mark.slow
def test_an_extension_tells_its_torch_and_its_vendor_by_what_it_links(venv):
    c10 = venv.compile("libc10.so", "namespace c10 { void now() {} }")
    deps = venv.compile("libtorch_global_deps.so", "", c10, options=["-Wl,-rpath,$ORIGIN"])
    venv.add_torch(**ROCM, files={"torch/lib/libc10.so": c10, "torch/lib/libtorch_global_deps.so": deps})
    for name, symbol in (("fitting", "now"), ("stale", "once")):
        source = f"namespace c10 {{ void {symbol}(); }} void f() {{ c10::{symbol}(); }}"
        venv.add(name, "1.0", {f"{name}/__init__.py": "", f"{name}/_C.so": venv.compile(f"{name}.so", source, c10)})
    for_cuda = venv.compile("cuda.so", "", venv.compile("libcudart.so.13"))
    venv.add("xformers", "0.0.33", {"xformers/__init__.py": "", "xformers/_C.so": for_cuda}, ["torch"])
    outcome = venv.doctor("companions", "libraries")
    told = fault(outcome, "companions")
    assert "stale 1.0 was built for another torch" in told
    assert "undefined symbol: _ZN3c104onceEv" in told
    assert "xformers 0.0.33 was built for CUDA, but torch 2.13.0+rocm7.2 is a ROCm build" in told
    assert "fitting" not in told
    assert outcome.red == ["companions"]


@pytest.mark.portable
def test_each_dependent_is_imported_in_a_process_of_its_own(venv):
    venv.add_torch()
    venv.add("aborts", "1.0", {"aborts/__init__.py": "import os; os.abort()"}, ["torch"])
    venv.add("fine", "1.0", requires=["torch"])
    venv.add("needy", "1.0", {"needy/__init__.py": "import einops"}, ["torch", "einops"])
    lazy = {"transformers/__init__.py": "", "transformers/modeling_utils.py": "raise RuntimeError('deep down')"}
    venv.add("transformers", "5.0", lazy, ["torch; extra == 'torch'"])
    venv.add("unrelated", "1.0", {"unrelated/__init__.py": "1 / 0"})
    told = fault(venv.doctor("imports"), "imports")
    assert re.match(r"aborts 1.0 cannot be imported: the process (crashed|exited) with .*, and 2 more\n", told)
    assert re.search(r"aborts.__init__.py\", line 1", told) or WINDOWS
    assert "because needy 1.0 requires einops" in told
    assert "transformers 5.0 cannot be imported: RuntimeError: deep down" in told


@pytest.mark.slow
def test_a_torch_that_cannot_be_imported_is_one_red_line_and_its_build_is_still_known(venv):
    venv.add_torch(**CUDA, files={"torch/__init__.py": "raise ValueError('no')"})
    venv.add("torchvision", "0.28.0", requires=["torch"])
    outcome = venv.doctor()
    assert outcome.red == ["imports"]
    assert outcome.steps["imports"]["message"] == "torch 2.13.0+cu130 cannot be imported: ValueError: no"
    assert outcome.steps["torch-build"]["message"] == "torch 2.13.0+cu130, built for CUDA 13.0"


def test_a_numpy_that_torch_cannot_use_is_red(venv):
    venv.add_torch()
    venv.add("numpy", "2.4.6", {"numpy/__init__.py": "raise ImportError('its C extensions failed')"})
    assert "torch 2.13.0+cpu cannot use numpy 2.4.6" in fault(venv.doctor("companions"), "companions")


@pytest.mark.slow
def test_the_noise_of_a_sound_environment_is_neither_red_nor_a_warning(venv, project):
    venv.add_torch(requires=["nvidia-a", "nvidia-b"])
    absent = venv.compile("libavcodec.so.58")
    venv.add("nvidia-a", "1", {"nvidia/__init__.py": "", "nvidia/a/lib/liba.so.1": venv.compile("liba.so.1")})
    venv.add("nvidia-b", "1", {"nvidia/__init__.py": "# Copyright\n", "tests/__init__.py": "a = 1", "README.py": ""})
    venv.add("typing", "3.7", {"typing.py": "", "tests/__init__.py": "b = 2"})
    files = {
        "codec/__init__.py": LOADS.format("../nvidia/a/lib/liba.so.1"),
        "codec/_C.so": venv.compile("_C.so", "", venv.built / "liba.so.1"),
        "codec/_ffmpeg4.so": venv.compile("_ffmpeg4.so", "", absent),
        "codec/_ffmpeg7.so": venv.compile("_ffmpeg7.so"),
        "codec/libplugin_mpi.so": venv.compile("libplugin_mpi.so", "", absent),
        "train.py": "raise SystemExit('a script')",
    }
    venv.add("codec", "1.0", files, ["torch>=2.13.0a0"])
    source = project.write("work/src/mine/__init__.py", "import torch").parents[1]
    info = venv.add("my-project", "0.1", {"_my_project.pth": str(source)}, ["torch"])
    (info / "direct_url.json").write_text(json.dumps({"url": source.parent.as_uri(), "dir_info": {"editable": True}}))
    (venv.site / "lib64.pth").write_text(str(venv.site).replace("venv/lib/", "venv/lib64/"))  # as on Fedora: a link
    project.write("nvidia/notes.txt", "a folder with no __init__.py")
    outcome = venv.doctor(*PACKAGES)
    assert doubts(outcome) == ""
    assert outcome.steps["imports"]["message"] == "torch, codec; no module to try is known of my-project"
