"""The shipped entries: each explains its own sample, and none guesses."""

import importlib.util
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.diagnosis.catalogue import MAX_HINTS
from planrun.diagnosis.hint_file import read_entries, read_trusted_entries
from planrun.diagnosis.signature import SearchText, Signature
from planrun.steps import BUILT_IN
from tests.diagnosis.support import MACHINES, SHIPPED, hint_ids, hints_anywhere
from tests.support import ROOT

ENTRIES = SHIPPED.entries
each_entry = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.id)

NOISE = r"""
rocSHMEM Could not open libnuma
/opt/amdgpu/share/libdrm/amdgpu.ids: No such file or directory
No ROCm runtime is found, using ROCM_HOME='/opt/rocm-6.4.1'
No CUDA runtime is found, using CUDA_HOME='/usr/local/cuda'
ROCk module version 6.10.5 is loaded
WSL environment detected.
MIOpen(HIP): Warning [SQLiteBase] Unable to read system database file:gfx906_60.kdb Performance may degrade
[W617 19:59:02.125161985 Context.cpp:291] Warning: Attempting to use hipBLASLt on an unsupported architecture!
node [0] init.cc:213 NCCL WARN Missing "iommu=pt" from kernel command line which can lead to system instablity or hang!
node [0] NCCL INFO NET/Plugin: Could not find: libnccl-net.so.
[W socket.cpp:426] [c10d] The server socket has failed to bind to [::]:29500 (errno: 98 - Address already in use).
functional_tensor.py:276: UserWarning: Failed to initialize NumPy: No module named 'numpy'
UserWarning: Attempted to use ninja as the BuildExtension backend but we could not find ninja.. Falling back
UserWarning: The detected CUDA version (12.4) has a minor version mismatch with the version that was used to compile
image.py:13: UserWarning: Failed to load image Python extension: 'image.so: undefined symbol: _ZN3c104cuda9SetDeviceEi'
UserWarning: pkg_resources is deprecated as an API.
W0902 15:10:48.626000 819010 torch/_dynamo/convert_frame.py:900] InvalidCxxCompiler: No working C++ compiler found
WARNING 03-02 19:48:25 Failed to import from vllm._C with ImportError: libcudart.so.12: cannot open shared object file
W dso_loader.cc:64] Could not load dynamic library; dlerror: libcudart.so.11.0: cannot open shared object file
WARNING: Retrying (Retry(total=4, connect=None)) after connection broken by 'NewConnectionError()': /simple/torch/
WARNING: The directory '/github/home/.cache/pip' or its parent directory is not owned or is not writable
ERROR: pip's dependency resolver does not currently take into account all the packages that are installed.
warning: Failed to hardlink files; falling back to full copy. This may lead to degraded performance.
nvcc warning : Support for offline compilation for architectures prior to '<compute/sm/lto>_75' will be removed
HIP Library Path: C:\env\Lib\site-packages\_rocm_sdk_core\bin\amdhip64_7.dll
   <--- urDeviceGetInfo(.hDevice = 0x595b2a158270) -> UR_RESULT_SUCCESS;
E cuda_dnn.cc:9261] Unable to register cuDNN factory: Attempting to register factory for plugin cuDNN
node [0] NCCL INFO NET/Plugin : Plugin load returned 2 : librccl-net.so: cannot open shared object file: No such file
node [0] misc/ibvwrap.cc:63 NCCL WARN Failed to open libibverbs.so[.1]
MIOpen(HIP): Warning [OpenRuntime] libMIOpenCKGroupedConv_gfx1103.so: cannot open shared object file: No such file
MIOpen(HIP): Error [ai_heuristics.hpp:62] Unable to load file: gfx908_metadata.tn.model
DEBUG 09-10 18:43:10 Exception happens when checking CUDA platform: NVML Shared Library Not LineHit
DEBUG 09-10 18:43:10 ROCm platform is not available because: No module named 'amdsmi'
WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions. xFormers was built for:
Could not detect ROCm GPU architecture: [Errno 2] No such file or directory: 'rocminfo'
tests/test_oom.py::test_out_of_memory_retry PASSED
"""

UNKNOWN = [
    "",
    "exited with code 1",
    "timed out after 90 s",
    "crashed with SIGSEGV (Segmentation fault)",
    "crashed with SIGKILL (Killed)",
    "crashed with 0xC0000005 (access violation)",
    'Windows fatal exception: access violation\n  File "bench.py", line 9 in main',
    "AssertionError: Tensor-likes are not close!",
    "IndexError: list index out of range",
    "ModuleNotFoundError: No module named 'torch'",
    "ModuleNotFoundError: No module named 'torchao'\nGetting requirements to build wheel ... error",
    "FileNotFoundError: [Errno 2] No such file or directory: 'data.bin'",
    "FileNotFoundError: [WinError 2] The system cannot find the file specified",
    "AttributeError: 'NoneType' object has no attribute 'split'",
    "StopIteration",
    "TypeError: my_fwd(): incompatible function arguments.",
    "error: <urlopen error [Errno 110] Connection timed out>",
    "ModuleNotFoundError: No module named 'transformers.models'; 'transformers' is not a package",
    "PermissionError: [Errno 13] Permission denied: '/data'",
    "RuntimeError: mat1 and mat2 shapes cannot be multiplied (3x4 and 5x6)",
    "RuntimeError: CUDA error: unspecified launch failure",
    'kernel.cu(7): error: identifier "idx" is undefined\nHIPRTC_ERROR_COMPILATION (6)',
    "main.cpp:1:10: fatal error: 'mine.h' file not found",
    "/usr/bin/ld: cannot find -lcudart: No such file or directory",
    "ext.obj : error LNK2019: unresolved external symbol add_one",
    "ImportError: ext.so: undefined symbol: _Z7add_onePf",
    "ERROR: No matching distribution found for nmupy",
    "ERROR: Could not find a version that satisfies the requirement nmupy (from versions: none)",
    "opt: Unknown command line argument '-O9'.  Try: 'opt --help'",
    "OSError: [Errno 98] Address already in use",
    "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "RuntimeError: CUDA error: device-side assert triggered",
    "Indexing.cu:1146: Assertion `srcIndex < srcSelectDimSize` failed.\ncuDNN error: CUDNN_STATUS_NOT_INITIALIZED",
    "Loss.hip:250: Assertion `t >= 0 && t < n_classes` failed.\nRuntimeError: HIP error: unspecified launch failure",
    "RuntimeError: HIP error: invalid argument",
    "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1580, OpType=ALLREDUCE)",
    'rocblaslt error: Could not load "TensileLibrary_lazy_gfx1151.dat"\nKeyError: 3',
    "AttributeError: module 'torch' has no attribute 'tesnor'",
    "ModuleNotFoundError: No module named 'numpy'",
    "ImportError: DLL load failed while importing QtCore: The specified module could not be found.",
    "ImportError: librocksdb.so.7: cannot open shared object file: No such file or directory",
    "ImportError: ext.so: undefined symbol: hip_add_one",
    "ImportError: ext.so: undefined symbol: _Z7add_oneN2at6TensorE",
    "roi.cu:1:10: fatal error: roi_align_cuda.h: No such file or directory",
    "add.hip:1:10: fatal error: 'hip_utils.h' file not found",
    "A matching Triton is not available\nModuleNotFoundError: No module named 'triton'\nKeyError: 'model'",
    "ImportError: libamd.so.2: cannot open shared object file: No such file or directory",
    "ImportError: DLL load failed while importing QtCore: The specified procedure could not be found.",
    "AttributeError: module 'torch.distributed' has no attribute 'allreduce'",
    "/opt/rocm/bin/hipcc: error: mine.hip: No such file or directory",
    "ERROR: Could not find a version that satisfies the requirement nmupy (from torchmetrics) (from versions: none)",
    "RuntimeError: Triton Error [HIP]: Code: 719, Messsage: unspecified launch failure",
    "ValueError: invalid literal in the search for gfx1100",
    "CUDA error: device-side assert triggered\nNCCL error in: NCCLUtils.hpp:275, unhandled cuda error",
    "NCCL WARN Call to recv failed : Connection reset by peer\nncclSystemError: System call (e.g. socket) failed",
    'kernel.cu(2): error: identifier "uint32_t" is undefined\nNVRTC_ERROR_COMPILATION',
    "ImportError: cannot import name 'Net' from 'models' (/work/models.py)",
    "ImportError: cannot import name 'PreTrainedModel' from 'transformers'",
    "RuntimeError: \"addmm_cuda\" not implemented for 'Long'",
    "UnpicklingError: Weights only load failed. In 2.6, we changed the default value\nUnsupported operand 118",
    "ninja: build stopped\nImportError: /c/torch_extensions/add/add.so: cannot open shared object file",
    "The following packages have unmet dependencies:\n procps : Depends: libproc2-0 but it is not installable",
]


def places(entry):
    return [(os, backend) for os, backend in MACHINES if entry.applies(os, backend, "run")]


@each_entry
def test_a_sample_gets_its_own_hint_and_no_other(entry):
    assert places(entry)
    for os, backend in places(entry):
        [hint] = SHIPPED.diagnose(entry.sample, os=os, backend=backend, kind="run")
        assert (hint.id, hint.cause, hint.remedy, hint.source) == (entry.id, entry.cause, entry.remedy, entry.source)
        assert hint.evidence.strip(".") in " ".join(entry.sample.split())


@each_entry
def test_a_sample_is_found_in_a_coloured_and_noisy_log(entry):
    lines = "".join(f"E   \x1b[1;31m{line}\x1b[0m\r\n" for line in entry.sample.splitlines())
    assert hint_ids(f"exited with code 1\n{NOISE}{lines}{NOISE}", *places(entry)[0]) == [entry.id]


@each_entry
def test_an_entry_is_complete_and_keeps_to_where_it_applies(entry):
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)+", entry.id)
    assert re.fullmatch(r"https://github\.com/[\w.-]+/[\w.-]+/(issues|pull)/\d+", entry.source)
    assert entry.cause.endswith(".") and entry.remedy.endswith(".")
    assert len(entry.cause) + len(entry.remedy) < 400
    assert set(entry.instead_of) <= {other.id for other in ENTRIES} - {entry.id}
    for os, backend in set(MACHINES) - set(places(entry)):
        assert entry.id not in hint_ids(entry.sample, os, backend)
    for kind in entry.except_kind:
        assert kind in BUILT_IN
        assert entry.id not in hint_ids(entry.sample, *places(entry)[0], kind)


def test_ids_are_distinct_and_the_docs_count_them():
    assert len({entry.id for entry in ENTRIES}) == len(ENTRIES) >= 80
    page = " ".join((ROOT / "docs/diagnosis.md").read_text(encoding="utf-8").split())
    assert f"{len(ENTRIES)} entries" in page
    assert f"{sum(entry.reconstructed for entry in ENTRIES)} samples are marked" in page


@pytest.mark.parametrize("failure", UNKNOWN)
def test_an_unknown_failure_among_harmless_noise_gets_no_hint(failure):
    assert hints_anywhere(NOISE + failure) == set()
    assert hint_ids(NOISE + failure, None, None, None) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "module",
    [
        "__init__",
        "cuda/__init__",
        "xpu/__init__",
        "utils/cpp_extension",
        "backends/cudnn/__init__",
        "utils/hipify/cuda_to_hip_mappings",
    ],
)
def test_source_code_in_a_traceback_gets_no_hint(module):
    # pytest prints the whole function that raised, with the text of every error that it might have raised.
    source = Path(importlib.util.find_spec("torch").origin).parent / f"{module}.py"
    assert hints_anywhere(source.read_text(encoding="utf-8")) == set()


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("rocm-library-not-found", "ImportError: librocm_sysdeps_liblzma.so.5: cannot open shared object file"),
        ("rocm-library-not-found", "app: error while loading shared libraries: libhsa-runtime64.so.1: cannot open"),
        ("rocm-headers-missing", "ops.h:15:10: fatal error: hip/hip_runtime_api.h: 没有那个文件或目录"),
        ("rocm-headers-missing", "ops.h(15): fatal error C1083: Cannot open include file: 'hipblas/hipblas.h'"),
        ("no-code-for-this-gfx", "Error invalid device function at line 107 in file /src/csrc/ops.hip"),
        ("no-code-for-this-gfx", "torch.AcceleratorError: CUDA error: no kernel image is available for execution"),
        ("torch-without-distributed", "AttributeError: module 'torch.distributed' has no attribute 'is_initialized'"),
        ("package-needs-another-torch", "AttributeError: module 'torch.distributed' has no attribute 'device_mesh'"),
        ("no-such-device-type", "RuntimeError: PyTorch is not linked with support for hip devices"),
        ("half-precision-on-the-cpu", "RuntimeError: \"addmm_impl_cpu_\" not implemented for 'Half'"),
        ("cuda-source-not-ported", "blas_utils_hip.h:18:10: fatal error: mma.h: No such file or directory"),
        ("mkl-does-not-fit", "OSError: libmkl_intel_lp64.so.1: cannot open shared object file"),
        ("miopen-has-no-working-kernel", "RuntimeError: miopenStatusInternalError"),
        ("triton-for-another-torch", "ImportError: cannot import name 'AttrsDescriptor' from 'triton.compiler'"),
    ],
)
def test_an_entry_covers_its_kind_of_failure_and_not_one_text(name, output):
    assert hint_ids(output) == [name]


@pytest.mark.parametrize(
    ("sign", "line", "name"),
    [
        ("", "torch.OutOfMemoryError: CUDA out of memory.", "cuda-out-of-memory"),
        ("torch 2.9.1+rocm6.4", "torch.OutOfMemoryError: CUDA out of memory.", "hip-out-of-memory"),
        ("", "AssertionError: Torch not compiled with CUDA enabled", "torch-is-a-cpu-build"),
        ("", "RuntimeError: Failed to find C compiler", "host-compiler-missing"),
        (r"C:\env\Lib\site-packages\triton", "RuntimeError: Failed to find C compiler", "msvc-not-active"),
    ],
)
def test_on_an_unknown_machine_the_rest_of_the_log_says_what_a_line_means(sign, line, name):
    assert hint_ids(SHIPPED.excerpt([line, "step 2", sign]), None, None, None) == [name]


def test_an_excerpt_has_the_diagnosis_of_the_whole():
    for entry in ENTRIES[::10]:
        excerpt = SHIPPED.excerpt([NOISE, *entry.sample.splitlines(), "12 passed"])
        assert hint_ids(excerpt, *places(entry)[0]) == [entry.id]
        assert "12 passed" not in excerpt


def test_the_cause_wins_over_its_symptom():
    denied, blind = "Unable to open /dev/kfd read-write: Permission denied", "RuntimeError: No HIP GPUs are available"
    assert hint_ids(blind) == ["no-amd-gpu-visible"]
    assert hint_ids(f"{blind}\n{denied}") == ["kfd-permission-denied"]


def test_a_line_has_one_cause():
    missing = "fatal error: 'cmath' file not found"
    assert hint_ids(missing) == ["cxx-headers-missing"]
    assert hint_ids(f"HIPRTC_ERROR_COMPILATION (6)\n{missing}") == ["hiprtc-has-no-cxx-headers"]


@pytest.mark.parametrize(
    ("number", "dll", "name"),
    [
        (126, "fbgemm", "dll-dependency-missing"),
        (126, "c10_hip", "rocm-dll-not-found"),
        (126, "c10_xpu", "sycl-dll-not-found"),
        (1114, "c10_hip", "dll-runtime-too-old"),
        (1455, "c10_hip", "paging-file-too-small"),
        (1455, "caffe2_nvrtc", "paging-file-too-small"),
        (182, "fbgemm", "torch-dll-does-not-load"),
    ],
)
def test_a_dll_s_name_and_the_error_s_number_decide(number, dll, name):
    line = rf'OSError: [WinError {number}] Fehler. Error loading "C:\torch\lib\{dll}.dll" or one of its dependencies.'
    assert hint_ids(line, "windows") == [name]


def test_hints_are_few_and_in_the_order_of_the_output():
    chosen = ["gpu-hang", "disk-full", "ninja-missing", "compiler-killed", "numpy-unusable"]
    samples = {entry.id: entry.sample for entry in ENTRIES}
    assert hint_ids("\n".join(samples[name] for name in chosen)) == chosen[:MAX_HINTS]


def test_a_warning_counts_only_where_it_is_the_cause():
    warning = "UserWarning: CUDA initialization: The NVIDIA driver on your system is too old (found version 11040)."
    assert hint_ids(warning, backend="cuda") == ["nvidia-driver-too-old"]
    assert hint_ids(warning, backend="cpu") == []
    cl = "UserWarning: Error checking compiler version for cl: [WinError 2] Das System kann die Datei nicht finden"
    assert hint_ids(cl, "windows") == ["msvc-not-found-by-torch"]
    assert hint_ids(f"{cl}\next.cpp(3): error C2065: 'x': undeclared identifier", "windows") == []


def test_utf16_from_a_windows_shell_is_read():
    text = "The input line is too long.\r\n".encode("utf-16-le").decode("latin-1")
    assert hint_ids(text, "windows") == ["path-exceeds-cmd-limit"]


def test_evidence_is_the_part_of_a_long_line_that_matched():
    [hint] = SHIPPED.diagnose(
        "x" * 9000 + " [Errno 28] No space left on device " + "y" * 9000, os="linux", backend="cpu", kind="pip"
    )
    assert "[Errno 28] No space left on device" in hint.evidence
    assert len(hint.evidence) < 320


@pytest.mark.slow
@pytest.mark.parametrize("separator", [" ", "\n"])
def test_megabytes_of_near_misses_still_give_the_real_cause(separator):
    # A pattern that backtracked would not come back from this.
    near = [f"{signature.pieces[0]} " for entry in ENTRIES for signature in entry.match if len(signature.pieces) > 1]
    filler = separator.join(f"{number} {piece}" for number in range(300) for piece in near if piece[0].isupper())
    assert len(filler) > 1_000_000
    assert "gpu-hang" in hint_ids(f"HW Exception by GPU node-1 reason :GPU Hang\n{filler}")


@given(st.text("ab* ", min_size=1, max_size=6), st.text("ab \n", max_size=20))
def test_a_signature_finds_what_the_same_regular_expression_would(pattern, text):
    pattern = " ".join(f"a{pattern}".split())
    expression = re.compile(".*".join(map(re.escape, pattern.split("*"))))
    expected = next((line for raw in text.splitlines() if expression.search(line := " ".join(raw.split()))), None)
    found = Signature(pattern).find(SearchText(text))
    assert (found.line if found else None) == expected


def test_threads_share_a_catalogue():
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda entry: hint_ids(entry.sample, *places(entry)[0]), ENTRIES))
    assert found == [[entry.id] for entry in ENTRIES]


@pytest.mark.slow
def test_a_green_run_never_reads_the_catalogue(project):
    def files_opened(script):
        project.write("plan.yaml", f"checks: [{{id: a, run: '{script}'}}]")
        spy = "import sys; sys.addaudithook(lambda event, arguments: event == 'open' and print(arguments[0])); "
        project.launcher = [sys.executable, "-c", spy + "from planrun.cli import main; main()"]
        return project.planrun("run", "plan.yaml", "--backend", "cpu").stdout

    assert "rocm-run.yaml" not in files_opened("exit 0")
    assert "rocm-run.yaml" in files_opened("exit 1")


@pytest.mark.parametrize(
    "path", sorted((ROOT / "runner/planrun/diagnosis/entries").glob("*.yaml")), ids=lambda p: p.name
)
def test_a_shipped_file_fits_the_schema_and_reads_the_same_without_it(path):
    def plain(entry):
        signatures = {key: [each.pieces for each in getattr(entry, key)] for key in ("match", "alongside", "unless")}
        return {**{name: getattr(entry, name) for name in entry.__dataclass_fields__}, **signatures, "position": None}

    assert list(map(plain, read_trusted_entries(path))) == list(map(plain, read_entries(path)))
