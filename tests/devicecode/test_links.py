import subprocess

import pytest

from planrun.devicecode.binaries.links import needed_libraries
from tests.devicecode.toolchains import tool

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("compiler", "name"), [("cc", "libbase.so"), ("x86_64-w64-mingw32-gcc", "base.dll")])
def test_a_library_names_what_it_links_and_a_cut_one_names_nothing(tmp_path, compiler, name):
    (tmp_path / "base.c").write_text("int base(void) { return 1; }")
    (tmp_path / "top.c").write_text("int base(void); int top(void) { return base(); }")
    for words in (["base.c", "-o", name], ["top.c", name, "-o", "top.bin"]):
        subprocess.run([tool(compiler), "-shared", "-fPIC", *words], cwd=tmp_path, check=True)
    top = tmp_path / "top.bin"
    assert name in needed_libraries(top)
    for size in (500, 10, 0):
        top.write_bytes(top.read_bytes()[:size])
        assert needed_libraries(top) == []
