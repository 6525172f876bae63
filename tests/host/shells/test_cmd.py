"""Scripts under a real cmd.exe."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.host.support import PYTHON, SHOW_ARGUMENTS, VALUE, on_windows, run_script

pytestmark = on_windows

SHOW = f'"%PY%" -Sc "{SHOW_ARGUMENTS}"'
FAIL, PASS = "cmd /c exit 3", "cmd /c exit 0"
COPY = '"%PY%" -Sc "print(input())"'

BATCH_FILES = {
    "good.bat": "@echo good",
    "bad.bat": "@exit /b 5",
    "fails.bat": "@exit /b 1",  # Wine's `call` turns any other code into this one
    "quits.bat": "@exit 0",
    "poll.bat": "@if exist tried exit /b 0\n@echo x>tried\n@exit /b 7",
}

# name: (script, exit code, words printed)
RULE = {
    "all pass": (f"echo a\n{PASS}\necho b", 0, "a b"),
    "in the middle": (f"echo a\n{FAIL}\necho b", 3, "a"),
    "last": (f"echo a\n{FAIL}", 3, "a"),
    "negative code": ("cmd /c exit -5\necho b", 2**32 - 5, ""),
    "no such program": ("no-such-program\necho b", 9009, ""),
    "built-in": ("cd nowhere\necho b", 1, ""),
    "before &": (f"{FAIL} & echo b", 3, ""),
    "before &&": (f"{FAIL} && {PASS}\necho b", 3, ""),
    "after &&": (f"{PASS} && {FAIL}\necho b", 3, ""),
    "redirected": (f"{FAIL} >nul 2>&1\necho b", 3, ""),
    "redirected and fine": ("echo a>file\n>>file echo b\ntype file", 0, "a b"),
    "end of a pipe": (f"echo a| {FAIL}\necho b", 3, ""),
    "start of a pipe": (f"{FAIL} | {PASS}\necho b", 3, ""),
    "middle of a pipe": (f"echo a| {FAIL} | {PASS}", 3, ""),
    "batch file in a pipe": (f"fails.bat | {PASS}\necho b", 1, ""),
    "sound pipe": (f'"%PY%" -Sc "print(\'a & (b)\')" 2>&1 | {COPY}\ngood.bat | {COPY}\necho c', 0, "a & (b) good c"),
    "sound pipe with odd words": (f'"%PY%" -Sc "print(1^2)" | {COPY}\necho a>f\ntype f | {COPY}', 0, "3 a"),
    "sound for /f with quotes": ("for /f %%i in ('\"%PY%\" -Sc pass') do echo a\necho b", 0, "b"),
    "pipe with a fallback": (f"{FAIL} | {FAIL} || echo a\necho b", 0, "a b"),
    "command of for /f": (f"for /f %%i in ('{FAIL}') do echo a\necho b", 3, ""),
    "the same in backquotes": (f'for /f "usebackq" %%i in (`{FAIL}`) do echo a\necho b', 3, ""),
    "sound for /f": (
        "for /f %%i in ('cmd /c echo a') do echo %%i\nfor /f %%i in ('good.bat') do echo %%i",
        0,
        "a good",
    ),
    "del finds no file": ("del nowhere\necho b", 1, ""),
    "del need find none": ("del /q nowhere\ndel *.obj\ndel nowhere 2>nul\necho a>f\ndel f\necho b", 0, "b"),
    "del leaves a file": ("echo a>kept\nattrib +r kept\ndel kept\necho b", 1, ""),
    "del": ('echo a>"a b"\nmd d\necho a>d\\c\ndel /q "a b" d\nif not exist "a b" echo b', 0, "b"),
    "in a block": (f"if 1==1 (\n  {FAIL}\n  {PASS}\n)\necho b", 3, ""),
    "in else": (f"if 1==0 (echo a) else ({FAIL} & {PASS})\necho b", 3, ""),
    "in a branch not taken": (f"if 1==0 {FAIL}\nif 1==1 (echo a) else {FAIL}\necho b", 0, "a b"),
    "in a loop": ("for %%i in (0 3 0) do cmd /c exit %%i", 3, ""),
    "in a loop's block": ("for %%i in (0 3 0) do (\n  echo %%i\n  cmd /c exit %%i\n)", 3, "0 3"),
    "in a subroutine": (f"call :work\necho b\nexit /b\n:work\n{FAIL}\n{PASS}", 3, ""),
    "subroutines return": ("call :a\ncall :b\necho c\ngoto :eof\n:a\necho a\nexit /b 0\n:b\necho b", 0, "a b c"),
    "continued line": ("cmd /c ^\n  exit 3\necho b", 3, ""),
    "after a comment with a caret": (f"rem a ^\n:: b & c\n{FAIL}\n{PASS}", 3, ""),
    "operators as text": ('echo "a & b" c ^& (d)\necho e', 0, '"a & b" c & (d) e'),
    "lone percent sign": (f"echo 5% & {FAIL}", 3, "5"),
    "else if": (f"if 1==0 (\n  echo a\n) else if 1==1 (\n  {FAIL}\n) else (\n  echo c\n)\n{PASS}", 3, ""),
    "output of a command": ("for /f %%i in ('echo a') do set X=%%i\necho [%X%]", 0, "[a]"),
    "open quote": (f'{FAIL} "x & y\necho b', 3, ""),
    "handled by ||": (f"{FAIL} || echo a\necho b", 0, "a b"),
    "fallback fails": (f"{FAIL} || cmd /c exit 4\necho b", 4, ""),
    "passed on by ||": (f"{FAIL} || goto :eof\necho b", 3, ""),
    "tested and cleared": (f"{FAIL}\nif %errorlevel% leq 7 (call )\necho b", 0, "b"),
    "tested against a limit": (f"{FAIL}\nif errorlevel 8 exit /b 8\n{PASS}", 0, ""),
    "over the limit": (f"{FAIL}\nif errorlevel 2 exit /b 8\n{PASS}", 8, ""),
    "tested and reported": (f"{FAIL} >nul 2>&1\nif errorlevel 1 (echo none) else (echo found)\necho b", 0, "none b"),
    "reported on stderr": (f"{FAIL}\nif %errorlevel% neq 0 (\n  echo a 1>&2\n  if 1==1 echo b\n)\n{PASS}", 0, "b"),
    "printed, then tested": (f"{FAIL}\necho %errorlevel%\nif %errorlevel% neq 3 exit /b 9\n{PASS}", 0, "3"),
    "tested twice": (f"{FAIL}\nif errorlevel 4 echo a\nif errorlevel 3 echo b\n{PASS}", 0, "b"),
    "tested after a block": (f"if 1==1 (\n  {FAIL}\n)\nif errorlevel 1 echo a", 0, "a"),
    "tested in a loop": (f"for %%i in (a b) do (\n  {FAIL}\n  if errorlevel 1 echo %%i\n)", 0, "a b"),
    "saved": (f"{FAIL}\nset RC=%errorlevel%\n{PASS}\nif %RC% equ 3 echo a", 0, "a"),
    "saved and passed on": (f'{FAIL}\nset "RC=%ERRORLEVEL%"\n{PASS}\necho a\nexit /b %rc%', 3, "a"),
    "poll": (":again\ncall poll.bat\nif not errorlevel 1 goto up\necho a\ngoto again\n:up\necho b", 0, "a b"),
    "only printed": (f"{FAIL}\necho %errorlevel%\n{PASS}", 3, ""),
    "saved and only printed": (f"{FAIL}\nset RC=%errorlevel%\necho %RC%", 3, ""),
    "reported and passed on": (f"{FAIL}\nif errorlevel 1 echo a\nendlocal\nexit /b %errorlevel%", 3, "a"),
    "passed on at a label": (f"{FAIL}\nif errorlevel 1 goto b\nexit /b 0\n:b\necho a\nexit /b %errorlevel%", 3, "a"),
    "passed on after a block": (f"if 1==1 (\n  {FAIL}\n  if errorlevel 1 echo a\n)\nexit /b", 3, "a"),
    "reported by ||, then tested": (f"{FAIL} || echo a\nif errorlevel 1 exit /b 8", 8, "a"),
    "only success is tested": (f"{FAIL}\nif %errorlevel% equ 0 echo a\necho b", 3, "b"),
    "fallback after a test fails": (f"{FAIL}\nif errorlevel 1 cmd /c exit 4", 4, ""),
    "a crash slips under the test": (f"cmd /c exit -5\nif errorlevel 1 exit /b 1\n{PASS}", 2**32 - 5, ""),
    "test expanded too early": (f"if 1==1 (\n  {FAIL}\n  if %errorlevel% neq 0 exit /b 8\n)\n{PASS}", 3, ""),
    "the same in a branch": (
        f"if errorlevel 1 (echo a) else (\n{FAIL}\nif %errorlevel% neq 0 exit 8\n)\n{PASS}",
        3,
        "",
    ),
    "the same on one line": (f"{FAIL} & if %errorlevel% neq 0 exit /b 8\n{PASS}", 3, ""),
    "not found, and tested for": ("no-such-program >nul 2>&1\nif %errorlevel% equ 9009 (echo a) else echo b", 0, "a"),
    "printing without a newline": ('<nul set /p=a\nset /p "=b" <nul\necho c', 0, "abc"),
    "early exit": ("echo a\nexit /b 0\necho b", 0, "a"),
    "exit with a code": ("if 1==1 (exit /b 7)\necho b", 7, ""),
    "exit of the shell": ("exit 0", 0, ""),
    "batch file with call": ("call good.bat\necho b", 0, "good b"),
    "batch file without call": ("good.bat\necho b", "unfinished", "good"),
    "the same after a subroutine": ("call :a\ngood\necho b\n:a\nexit /b 0", "unfinished", "good"),
    "batch file before &&": ("good.bat && echo a\necho b", 0, "good a b"),
    "the same by its bare name": (f".\\good && {PASS} && echo a\ngood & echo b\necho c", 0, "good a good b c"),
    "failing batch file before &&": ("fails.bat && echo a\necho b", 1, ""),
    "batch file last": ("echo a\ngood.bat\nrem done", 0, "a good"),
    "failing batch file last": ("bad.bat", 5, ""),
    "batch file that exits the shell": ("call quits.bat\necho b", "unfinished", ""),
    "non-ASCII": ("set NAME=é日\necho %name% ü", 0, "é日 ü"),
    "empty": ("", 0, ""),
}


@pytest.mark.parametrize("name", RULE)
def test_the_first_failure_ends_the_script(tmp_path, name):
    script, code, words = RULE[name]
    for file, text in BATCH_FILES.items():
        (tmp_path / file).write_text(text + "\n")
    done = run_script("cmd", script, tmp_path, env={"ERRORLEVEL": "0"})
    assert (done.code, " ".join(done.stdout.split())) == (code, words), done


def test_a_value_with_a_caret_is_not_put_through_call(tmp_path):
    (tmp_path / "show.bat").write_text("@echo %1\n")
    assert run_script("cmd", f"show.bat {VALUE} && {PASS}", tmp_path, ["a^b"]).stdout == '"a^b"\n'


def test_the_failing_line_is_named(tmp_path):
    done = run_script("cmd", f"echo a\n\n{FAIL}\necho b", tmp_path)
    assert done.stderr.strip() == "planrun: line 3 of the script failed with exit code 3"


def test_a_subroutine_that_is_cut_short_fails(tmp_path):
    (tmp_path / "good.bat").write_text("@echo good\n")
    done = run_script("cmd", "call :work\nexit /b 0\n:work\ngood.bat\necho b", tmp_path)
    assert done.code != 0, done


# Every character that cmd.exe or a program's argument parser knows, less those that are refused.
WORDS = st.text(" \t&|<>()^!=,;:'`*?~/\\@$#-+.a1é日", max_size=8)
FORMS = ["{}", '"{}"', "--key={}", "dir\\{}\\", '"a {} b"', "{}{}"]


@settings(max_examples=6)
@given(st.lists(WORDS, min_size=12, max_size=12))
@example(["", " ", "\\", "a b\\", "a&b", ")", "^", "!OS!", "a\\\\", "/?", "é 日", "a=b"])
def test_any_value_reaches_a_program_as_one_word(tmp_path, values):
    line = " ".join([SHOW, *(form.replace("{}", VALUE) for form in FORMS * len(values)), "end"])
    used = [value for value in values for _ in range("".join(FORMS).count("{}"))]
    done = run_script("cmd", f"{line}\nif 1==1 ({line} & {PASS})", tmp_path, used * 2)
    expected = [form.strip('"').replace("{}", value) for value in values for form in FORMS]
    assert [json.loads(line) for line in done.stdout.splitlines()] == [[*expected, "end"]] * 2, done


@settings(max_examples=8)
@given(st.lists(st.text(' &|<>()^!=,;"\\a1é', max_size=8), min_size=10, max_size=10))
def test_any_value_is_echoed_as_it_is(tmp_path, values):
    done = run_script("cmd", f"echo [{VALUE}]\n" * len(values), tmp_path, values)
    assert done.stdout.splitlines() == [f"[{value}]" for value in values]


def test_values_in_commands_of_cmd_itself(tmp_path):
    folder = tmp_path / "a b (1) & c"
    script = f"""
        mkdir {VALUE}
        if exist {VALUE} echo made>made.txt
        set WHERE={VALUE}
        echo text> {VALUE}\\file.txt
        {VALUE} -Sc "import os; print(os.environ['WHERE'])"
    """
    done = run_script("cmd", script, tmp_path, [str(folder)] * 4 + [PYTHON])
    assert done == (0, f"{folder}\n", "")
    assert (folder / "file.txt").read_text() == "text\n"
    assert (tmp_path / "made.txt").exists()
