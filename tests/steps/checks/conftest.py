import contextlib

import pytest

from tests.steps.checks.running import BACKEND
from tests.steps.shared_imports import sharing_the_import_of


@pytest.fixture(scope="module", autouse=True)
def _shared_imports():
    with sharing_the_import_of("for_checks") if BACKEND == "cpu" else contextlib.nullcontext():
        yield
