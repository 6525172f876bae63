"""The subjects, by the names that `examine` takes. Each is a module, imported when it is first needed."""

from importlib import import_module

from planrun.doctor.examination import Subject

# Where several explain a failure, the first come first.
SUBJECTS = (
    *("gpu-access", "gpu-settings", "torch-build", "shadowing", "companions", "requirements", "files", "libraries"),
    *("device-code", "imports", "compute", "toolchain", "shared-memory", "limits", "caches"),
)


def load_subject(name: str) -> Subject:
    subject: Subject = import_module(f"{__name__}.{name.replace('-', '_')}").SUBJECT
    return subject
