from planrun.diagnosis.catalogue import Catalogue
from planrun.results import Host, Report, Status, StepResult

SHIPPED = Catalogue()
MACHINES = [(os, backend) for os in ("linux", "windows") for backend in ("rocm", "cuda", "xpu", "cpu")]


def hint_ids(text, os="linux", backend="rocm", kind="run", catalogue=SHIPPED):
    return [hint.id for hint in catalogue.diagnose(text, os=os, backend=backend, kind=kind)]


def hints_anywhere(text):
    return {
        (hint.id, hint.evidence)
        for os, backend in MACHINES
        for hint in SHIPPED.diagnose(text, os=os, backend=backend, kind="run")
    }


def step(name, status="passed", **fields):
    return StepResult(name, Status(status), **fields)


def report(*steps, backend="rocm", **fields):
    failed = any(result.status.is_red for result in steps)
    fields = {
        "complete": True,
        "exit_code": int(failed),
        "host": Host("rig", "linux", backend=backend, emulated=backend == "cpu"),
        **fields,
    }
    return Report(fields.pop("plan", "linux"), steps=list(steps), **fields)
