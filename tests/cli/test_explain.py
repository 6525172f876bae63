"""`planrun explain` diagnoses logs as people have them."""

import bz2
import gzip
import html
import io
import json
import lzma
import random
import subprocess
import tarfile
import zipfile

import pytest

from planrun.host.archives import BLOCK_BYTES

FAULT = 'OSError: [WinError 126] 找不到指定的模块。 Error loading "C:\\lib\\fbgemm.dll" or one of its dependencies.'
LOG = f"starting\n{FAULT}\ndone\n"
JUNK = random.Random(0).randbytes(5000)


def zipped(*members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, data in enumerate(members):
            archive.writestr(f"{number}.txt", data)
    return buffer.getvalue()


SAVED = {
    "gzip": gzip.compress(LOG.encode("utf-16")),
    "zip": zipped("no last newline", b"\x89PNG", gzip.compress(LOG.encode())),
    "JSON lines": f"{json.dumps({'n': 1})}\n12:00 {json.dumps({'log': f'UserWarning: old{chr(10)}{LOG}'})}".encode(),
    "HTML": f"<pre>{html.escape(LOG)}</pre>".encode(),
    "a notebook": json.dumps({"cells": [{"traceback": [f"\x1b[0;31m{FAULT}"]}]}, indent=1).encode(),
    "colours as cat -v shows them": LOG.replace("OSError", "^[[1;31mOSError^[[0m").encode(),
    "utf-8 with a BOM": f"{FAULT}\n".encode("utf-8-sig"),
    "PowerShell's redirect": LOG.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a BOM": LOG.encode("utf-16-be"),
    "progress bars": LOG.replace("\n", "\r").encode(),
    "colours": LOG.replace("OSError", "\x1b[1;31mOSError\x1b[0m").encode(),
    "no last newline": FAULT.encode(),
    "junk around it": b"\x01\0" + JUNK + b"\n" + LOG.encode() + JUNK,
    "the hole that rotation leaves": bytes(4096) + LOG.encode(),
    "utf-8 added to utf-16": "starting\r\n".encode("utf-16") + LOG.encode(),
}


def explain(project, log, *options):
    (project.folder / "job.log").write_bytes(log if isinstance(log, bytes) else log.encode())
    done = project.planrun("explain", "job.log", "--json", *options)
    hints = json.loads(done.stdout)
    assert done.code == (0 if hints else 1)
    return hints


def ids(project, log, *options):
    return [hint["id"] for hint in explain(project, log, *options)]


def test_a_log_gets_the_hint_that_its_run_got(project):
    run = project.run("""checks: [{id: a, python: "raise OSError(28, 'No space left on device')"}]""")
    log = run.out / run.steps["a"]["log"]
    assert json.loads(project.planrun("explain", log, "--json").stdout) == run.steps["a"]["hints"]
    done = project.planrun("explain", log)
    name, evidence, *advice = done.stdout.splitlines()
    assert (done.code, name, len(advice)) == (0, "disk-full", 3)
    assert evidence == "  output:  OSError: [Errno 28] No space left on device"
    assert "\n".join(advice) in run.stdout


@pytest.mark.parametrize("form", SAVED)
def test_a_log_is_read_however_it_was_saved(project, form):
    assert [(hint["id"], hint["evidence"]) for hint in explain(project, SAVED[form])] == [
        ("dll-dependency-missing", FAULT)
    ]


def test_a_line_that_a_terminal_wrapped_is_read_whole(project):
    wrapped = "\n".join(FAULT[start : start + 13] for start in range(0, len(FAULT), 13))
    assert ids(project, f"starting\n{wrapped}\n") == ["dll-dependency-missing"]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (bz2.compress(LOG.encode()), "bzip2 cannot be read"),
        (lzma.compress(LOG.encode()), "xz cannot be read"),
        (gzip.compress(tarfile.TarInfo("job.log").tobuf() + LOG.encode()), "tar cannot be read"),
        (gzip.compress(LOG.encode())[:30], "the gzip file cannot be unpacked"),
        (zipped(LOG)[:60], "the zip file cannot be unpacked"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_container_is_refused_by_name(project, data, complaint):
    (project.folder / "job.log").write_bytes(data)
    done = project.planrun("explain", "job.log")
    assert done.code == 2 and done.stderr.startswith(f"planrun: job.log: {complaint}")


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_no_secret_is_shown(project, options):
    project.write("job.log", "https://bob:leak1@index.example/?token=leak2 leak3 [Errno 28] No space left on device")
    done = project.planrun("explain", "job.log", *options, env={"HF_TOKEN": "leak3"})
    assert "https://***@index.example/?token=*** *** [Errno 28]" in done.stdout and "leak" not in done.text


def test_a_time_before_each_line_hides_neither_an_error_nor_that_a_line_is_a_warning(project):
    lines = ["WARNING: retrying after [Errno 28] No space left on device", FAULT]
    log = "".join(f"2026-04-20T08:34:38.7581372Z {line}\n" for line in lines)
    assert ids(project, log) == ["dll-dependency-missing"]


def test_a_dash_reads_standard_input(project):
    command = [*project.launcher, "explain", "-"]
    done = subprocess.run(command, input=zipped(LOG.encode("utf-16")), env=project.env, capture_output=True)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, b"dll-dependency-missing")


@pytest.mark.parametrize("log", ["", "12 passed\n", "KeyError: 'loss'\n"])
def test_a_log_without_a_known_failure_exits_1(project, log):
    project.write("job.log", log)
    done = project.planrun("explain", "job.log")
    assert (done.code, done.text) == (1, "job.log: no known failure\n")


def test_the_options_rule_out_entries_for_other_machines(project):
    assert ids(project, LOG, "--os", "linux") == []
    no_driver = "RuntimeError: Found no NVIDIA driver on your system."
    assert ids(project, no_driver, "--backend", "xpu") == ["torch-is-a-cuda-build"]
    assert ids(project, no_driver, "--backend", "cuda") == ["nvidia-driver-not-loaded"]


@pytest.mark.slow
def test_a_cause_far_from_its_symptom_and_across_two_blocks_is_found(project):
    symptom = b"RuntimeError: No HIP GPUs are available\n"
    filler = b"".join(b"step %09d loss 0.25\n" % number for number in range(2 * BLOCK_BYTES // 24))
    start = (symptom + filler)[: 2 * BLOCK_BYTES - 20] + b"\n"
    cause = "Unable to open /dev/kfd read-write: Permission denied"
    [hint] = explain(project, start + cause.encode() + b"\ndone\n")
    assert (hint["id"], hint["evidence"]) == ("kfd-permission-denied", cause)


def test_a_log_cannot_give_orders_to_the_terminal_or_the_ci_runner(project):
    project.write("job.log", "\x07\x08##[error] [Errno 28] No space left on device")
    assert "output:  ??##\\[error] [Errno 28]" in project.planrun("explain", "job.log").stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.log"], "planrun: absent.log: No such file or directory"),
        (["."], "planrun: .: "),
        (["-", "--backend", "amd"], "--backend: invalid choice: 'amd'"),
        ([], "required: FILE"),
    ],
)
def test_bad_usage_exits_2(project, arguments, complaint):
    done = project.planrun("explain", *arguments)
    assert (done.code, done.stdout) == (2, "")
    assert complaint in done.stderr
