import pytest

from tests.standins.rack import Rack


@pytest.fixture
def rack(tmp_path):
    return Rack(tmp_path)
