"""Reports made to order, for the cases that would take a rack of machines to produce."""

from planrun.report import json_file, junit
from planrun.results import Gpu, Hint, Host, Report, Status, StepResult

KFD = Hint("kfd-permission", "This user may not open /dev/kfd.", "Join the render group.", "Permission denied")


def step(id, status="passed", message="", **more):
    return StepResult(id, Status(status), message, **more)


def report(host, *steps, plan="linux", backend="rocm", gpu="Instinct MI300X", cards=1, **more):
    """Complete, with the exit code that its steps would give. A step may be just an id."""
    steps = [step(each) if isinstance(each, str) else each for each in steps]
    passed = any(each.is_passed_check for each in steps)
    exit_code = 1 if any(each.status.is_red for each in steps) else 0 if passed else 5
    gpus = [Gpu(index, gpu, "gfx942") for index in range(cards)] if backend not in ("cpu", "") else []
    defaults = {
        "complete": True,
        "exit_code": exit_code,
        "problem": "no check passed" if exit_code == 5 else "",
        "started": "2026-12-01T08:00:00+00:00",
        "duration": 10.0,
    }
    return Report(
        plan,
        Host(host, "linux", backend=backend, gpus=gpus, emulated=backend == "cpu"),
        steps=steps,
        **{**defaults, **more},
    )


def shard(host, index, count, *steps, digest="same", **more):
    more.setdefault("partial", f"shard {index}/{count}")
    return report(host, step("venv", phase="setup"), *steps, shard=(index, count), shard_digest=digest, **more)


def junit_of(run):
    writer = junit.CaseWriter()
    return junit.document([(run, [case for each in run.steps for case in writer.cases(run.plan, each)])])


def save(folder, run):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_bytes(json_file.render(run))
    return folder
