"""Scripts under a real pwsh. The checks that they go through are the ones that Windows PowerShell runs too."""

import json

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.host.support import SHOW_ARGUMENTS, VALUE, run_in_one_pwsh, run_script

pytestmark = pytest.mark.slow
SHOW = f"& $env:PY -Sc '{SHOW_ARGUMENTS}'"
FAIL, PASS = "& $env:PY -Sc 'raise SystemExit(3)'", "& $env:PY -Sc pass"

# name: (script, exit code, words printed)
RULE = {
    "program in the middle": (f"'é'\n{FAIL}\n{PASS}\n'b'", 3, "é"),
    "program last": (FAIL, 3, ""),
    "cmdlet in the middle": ("Get-Item nowhere\n'b'", 1, ""),
    "no such program": ("no-such-program\n'b'", 127, ""),
    "assigned": (f"$text = {FAIL} # why\n'b'", 3, ""),
    "in a string": (f"$text = \"$({FAIL})\"\n'b'", 3, ""),
    "in a loop in a function": (f"function f {{ foreach ($i in 1, 2) {{ {FAIL}; {PASS} }} }}\nf\n'b'", 3, ""),
    "start of a pipe": (f"{FAIL} | {PASS}\n'b'", 3, ""),
    "before &&": (f"{FAIL} && {PASS}\n'b'", 3, ""),
    "fallback fails": (f"{FAIL} || {FAIL}\n'b'", 3, ""),
    "passed on by catch": (f"try {{ {FAIL} }} catch {{ exit $LASTEXITCODE }}\n'b'", 3, ""),
    "$? is kept": ("Get-Item nowhere -ErrorAction Ignore\nif (-not $?) { exit 9 }", 9, ""),
    "after --%": (f"{FAIL} --% a\n{PASS}", 3, ""),
    "syntax error": ("'a'\nif (", 1, ""),
    "stray break": ("'a'\nbreak\n'b'", "unfinished", "a"),
    "early exit": ("'a'\nexit 0\n'b'", 0, "a"),
    "handled failures": (
        f"""
        {FAIL} || Write-Output a
        try {{ {FAIL} }} catch {{ 'b' }}
        {FAIL}
        if ($LASTEXITCODE -ne 3) {{ throw 'wrong' }} else {{ Write-Output c }}
        Write-Output $LASTEXITCODE
        """,
        0,
        "a b c 3",
    ),
    "the language is undisturbed": (
        """
        param($first = 'a')
        Set-StrictMode -Version Latest
        function Get-Pair { param($x) Write-Output $x; Write-Output $x }
        class Box { [string] Name() { return (Write-Output c) } }
        $table = @{ key = (Write-Output d); other = Write-Output e }
        if ($first) { Write-Output $first } Get-Pair b
        [Box]::new().Name()
        "$(Write-Output $table.key)"
        Write-Output @'
        e
        '@
        1..3 | Where-Object { Test-Path variable:first } | Select-Object -First 1
        2 | ForEach-Object -Parallel { Write-Output $_ }
        switch (Write-Output 3) { 3 { Write-Output 3 } }
        [pscustomobject]@{ Column = 4 }
        """,
        0,
        "a b b c d e 1 2 3 Column ------ 4",
    ),
}
# These end the process in each of its ways. The others share one.
ALSO_ON_WINDOWS = ("program in the middle", "handled failures")
IN_A_PROCESS = (*ALSO_ON_WINDOWS, "syntax error", "stray break", "early exit")


@pytest.fixture(scope="module")
def in_sessions(tmp_path_factory):
    scripts = {name: script for name, (script, *_) in RULE.items() if name not in IN_A_PROCESS}
    return run_in_one_pwsh(scripts, tmp_path_factory.mktemp("rule"))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.portable] * (name in ALSO_ON_WINDOWS)) for name in RULE]
)
def test_the_first_failure_ends_the_script(request, tmp_path, name):
    script, code, words = RULE[name]
    if name in IN_A_PROCESS:
        done = run_script("pwsh", script, tmp_path)
    else:
        done = request.getfixturevalue("in_sessions")[name]
    assert (done.code, " ".join(done.stdout.split())) == (code, words), done


def test_the_failing_line_is_named(tmp_path):
    done = run_script("powershell", f"'a'\n\n{FAIL}\n'b'", tmp_path)
    assert done.stderr == "planrun: line 3 of the script failed with exit code 3\n"


# What is written, and the word that it means.
FORMS = {
    "{}": "{}",
    '"{}"': "{}",
    "'{}'": "{}",
    "--key={}": "--key={}",
    "-I{}": "-I{}",
    "a/{}.txt": "a/{}.txt",
    "{}/{}": "{}/{}",
    '"a `" {}:b"': 'a " {}:b',
    "'$a ''`\" {}'": "$a '`\" {}",
    '"$(Write-Output "({})")"': "({})",
    '@"\n"{}"\n"@': '"{}"',
}
AWKWARD = ["", " ", '"', "a b\\", "$(exit 9)", "`n", "'", "\u201d", "*", "~", "-x", "a\nb", "é日", "$env:PY", "007"]


def assert_values_arrive(folder, values):
    line = " ".join([SHOW, *(form.replace("{}", VALUE) for form in [*FORMS] * len(values))])
    done = run_script("pwsh", line, folder, [value for value in values for _ in range("".join(FORMS).count("{}"))])
    assert done.code == 0, done
    assert json.loads(done.stdout) == [word.replace("{}", value) for value in values for word in FORMS.values()]


@pytest.mark.portable
def test_awkward_values_reach_a_program_as_one_word(tmp_path):
    assert_values_arrive(tmp_path, AWKWARD)


@settings(max_examples=2)
@given(st.lists(st.text(" \t\n&|<>(){}[]$@#%^!=,;:'\"`*?~/\\-.a1é\u2019", max_size=8), min_size=60, max_size=60))
def test_any_value_reaches_a_program_as_one_word(tmp_path, values):
    assume(any(values))  # the first example has only empty ones, which AWKWARD covers
    assert_values_arrive(tmp_path, values)
