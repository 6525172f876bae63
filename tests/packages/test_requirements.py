"""Reading requirements and installed packages."""

import pytest

from planrun.packages.requirements import named_requirements


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])  # Windows PowerShell's `>` writes the last
def test_a_requirements_file_is_read_however_it_was_saved(tmp_path, encoding):
    file = tmp_path / "requirements.txt"
    file.write_bytes("demo[fast]==1.0  # größe\r\n--pre\r\n./local\r\n".encode(encoding))
    assert [str(requirement) for requirement in named_requirements([], [str(file)])] == ["demo[fast]==1.0"]
