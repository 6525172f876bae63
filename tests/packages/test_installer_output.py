"""Reading what pip prints."""

import pytest

from planrun.packages.installer_output import is_backtracking

TORCH = "  Downloading https://example.com/cu130/torch-2.13.0%2Bcu130-cp312-cp312-linux_x86_64.whl (900 MB)\n"


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ("  Using cached torch-2.12.1%2Bcu130-cp312-cp312-linux_x86_64.whl (900 MB)", True),
        ("  Downloading my-lib-1.0.tar.gz (1 kB)\n  Downloading my-lib-0.9.tar.gz (1 kB)", True),
        ("INFO: pip is looking at multiple versions of torch to determine which version is compatible", True),
        ("  Downloading torch-2.13.0%2Bcu130-cp312-cp312-linux_x86_64.whl.metadata (30 kB)", False),
        ("  Downloading torch_tb-0.4-py3-none-any.whl\n  Downloading torch-fidelity-0.3.tar.gz", False),
    ],
)
def test_a_second_version_of_a_package_means_that_pip_has_met_a_conflict(then, expected):
    assert is_backtracking(TORCH + then) == expected
