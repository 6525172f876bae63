import pytest

from tests.standins.rack import Rack
from tests.steps.shared_imports import sharing_the_import_of


@pytest.fixture
def rack(tmp_path):
    return Rack(tmp_path)


@pytest.fixture(scope="module")
def one_torch():
    with sharing_the_import_of("for_racks", on_racks=True):
        yield
