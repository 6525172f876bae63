import pytest

from tests.doctor.environments import Venv


@pytest.fixture
def venv(project):
    return Venv(project)
