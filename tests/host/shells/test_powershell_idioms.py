"""The ways in which PowerShell scripts deal with a failing program, and the look-alikes that do not deal with it."""

import os
from pathlib import Path

import pytest

from tests.host.support import pwsh, run_command, run_in_one_pwsh, run_script
from tests.support import ROOT

pytestmark = pytest.mark.slow
FAIL, PASS = "& $env:PY -Sc 'raise SystemExit(3)'", "& $env:PY -Sc pass"
FAIL_LOUDLY = "& $env:PY -Sc 'print(500); raise SystemExit(3)'"
ONE = "& $env:PY -Sc 'print(1)'"
# As curl does while a server starts: it fails twice, and then answers. Given an argument, it prints a status as well.
POLL = "& $env:PY -S poll.py"
POLL_PY = """
import os, sys
with open("tries", "a") as file:
    file.write("x")
is_up = os.path.getsize("tries") % 3 == 0
if is_up or sys.argv[1:]:
    print("200" if is_up else "000")
sys.exit(0 if is_up else 7)
"""

# Each prints its name once it has got past the failure. One script holds them all, since pwsh is slow to start.
DEALT_WITH = {
    "poll-for-output": f"""
        try {{
          for ($n = 0; $n -lt 9; $n++) {{
            $answer = {POLL}
            if ($answer) {{ break }}
            Start-Sleep -Milliseconds 1
          }}
          if (-not $answer) {{ throw 'not up' }}
        }} finally {{ {PASS} }}""",
    "poll-for-a-status": f"foreach ($n in 1..9) {{ $status = {POLL} -w; if ($status -eq '200') {{ break }} }}",
    "poll-that-continues": f"""
        foreach ($n in 1..9) {{ $status = {POLL} -w; if ($status -ne '200') {{ continue }}; break }}""",
    "poll-with-a-flag": f"""
        $up = $false
        while (-not $up) {{ [string]$status = {POLL} -w; if ($status -eq '200') {{ $up = $true }} }}""",
    "poll-in-a-function": f"""
        function Wait-Up {{ while ($true) {{ $status = {POLL} -w; if ($status -eq '200') {{ return $status }} }} }}
        $null = Wait-Up""",
    "until-the-output": f"do {{ $status = {POLL} -w; Start-Sleep -Milliseconds 1 }} until ($status -eq '200')",
    "until-the-code": f"$n = 0; do {{ {POLL} | Out-Null; $n++ }} until ($LASTEXITCODE -eq 0 -or $n -gt 9)",
    "while-the-code": f"{POLL}\nwhile ($LASTEXITCODE -ne 0) {{ $null = {POLL} }}",
    "loop-condition": f"while (-not ({POLL})) {{ Start-Sleep -Milliseconds 1 }}",
    "if-condition": f"if ({FAIL}) {{ throw 'found' }} elseif (-not ($found = {FAIL})) {{ $null = Get-Date }}",
    "nothing-found": f"$found = {FAIL}\nif (-not $found) {{ $null = Get-Date }}",
    "saved": f"{FAIL}\n$code = $LASTEXITCODE\n{PASS}\nif ($code -ne 3) {{ throw 'wrong' }}",
    "returned": f"function Test-It {{ {FAIL}; $LASTEXITCODE -eq 0 }}\nif (Test-It) {{ throw 'wrong' }}",
    "handed-on": f"function Assert-Three($c) {{ if ($c -ne 3) {{ throw }} }}\n{FAIL}\nAssert-Three $LASTEXITCODE",
    "printed-first": f'{FAIL}\nWrite-Verbose "got $LASTEXITCODE"\nif ($global:LASTEXITCODE -ne 3) {{ throw }}',
    "after-a-block": f"""
        try {{ if ($true) {{ {FAIL} }} }} finally {{ Pop-Location }}
        if ($LASTEXITCODE -ne 3) {{ throw }}""",
    "not-succeeded": f"{FAIL}\nif (-not $?) {{ $seen = Get-Date }}\nif (-not $seen) {{ throw }}",
    "caught-in-a-pipe": f"try {{ {FAIL} | Out-Null }} catch {{ $null = Get-Date }}",
    "tested-in-a-pipe": f"1, 2 | ForEach-Object {{ {FAIL}; if ($LASTEXITCODE -ne 3) {{ throw }} }}",
    "several-in-a-statement": f"if ((Write-Output ({ONE}) \"$({ONE})$({ONE})\") -join '' -ne '111') {{ throw }}\n"
    f"$both = ({ONE}) + ({ONE}); if ($both -ne '11') {{ throw }}",
    "silenced-search": f"if ({FAIL} 2>$null | Select-String FAULT) {{ throw 'found' }}",
    "block-in-a-pipe": f"{ONE} | ForEach-Object {{ {PASS} $_ }}",
    "other-session": f"1 | ForEach-Object -Parallel {{ {FAIL}; if ($LASTEXITCODE -ne 3) {{ throw }}; {PASS} }}",
    "cmdlet-under-continue": f"$ErrorActionPreference = 'Continue'\nGet-Item nowhere | {PASS}",
}

# name: (script, exit code)
NOT_DEALT_WITH = {
    "only printed": (f'{FAIL}\nWrite-Host "code $LASTEXITCODE"\n$LASTEXITCODE\n{PASS}', 3),
    "saved and only printed": (f"{FAIL}\n$code = $LASTEXITCODE\nWrite-Host $code\n{PASS}", 3),
    "reset": (f"{FAIL}\n$global:LASTEXITCODE = 0", 3),
    "passed on": (f"{FAIL}\n$code = $LASTEXITCODE\n{PASS}\nexit $code", 3),
    "another program's code is tested": (f"{FAIL}\n{PASS}\nif ($LASTEXITCODE) {{ throw }}", 3),
    "another variable is tested": (f"$text = {FAIL}\nif ($other) {{ 'a' }}\n{PASS}", 3),
    "an error page is output too": (f"$page = {FAIL_LOUDLY}\nif (-not $page) {{ throw 'empty' }}\n{PASS}", 3),
    "output is shown": (f"$text = {FAIL_LOUDLY}\nif ($text) {{ Write-Host $text }}\n{PASS}", 3),
    "a crash reports no faults": (f"$faults = {FAIL}\nif ($faults) {{ throw $faults }}\n{PASS}", 3),
    "a loop that is no poll": (f"foreach ($n in 1, 2) {{ $text = {FAIL_LOUDLY}; if ($text) {{ 'a' }} }}\n{PASS}", 3),
    "a loop that passes some over": (
        f"foreach ($n in 1, 2) {{ $text = {FAIL_LOUDLY}; if ($text) {{ continue }}; if ($n) {{ break }} }}\n{PASS}",
        3,
    ),
    "a poll that gives up": (
        f"foreach ($n in 1, 2) {{ $text = {FAIL}; if ($text) {{ break }} }}\nif (Get-Date) {{ 'b' }}",
        3,
    ),
    "retries that run out": (f"$n = 0\ndo {{ {FAIL} }} until ($LASTEXITCODE -eq 0 -or ++$n -eq 2)", 3),
    "the other program of a poll": (f"do {{ {FAIL}; {PASS} }} until ($LASTEXITCODE -eq 0)", 3),
    "in the body of a condition": (f"if (-not ({FAIL})) {{ {FAIL} }}\n{PASS}", 3),
    "$? in place of &&": (f"{FAIL}\nif ($?) {{ {PASS} }}\n{PASS}", 3),
    "$? beside a cmdlet": (f"{FAIL}\nif ($? -and (Get-Date)) {{ 'a' }}\n{PASS}", 3),
    "a search of no output": (f"if ({FAIL} | Select-String FAULT) {{ throw 'found' }}\n{PASS}", 3),
    "an argument": (f"{PASS} ({FAIL})", 3),
    "two in an expression": (f"$both = ({FAIL}) + ({PASS})", 3),
    "in a program's string": (f'{PASS} "a $({FAIL})"', 3),
    "a pipe into a block": (f"$ErrorActionPreference = 'Continue'\n{FAIL_LOUDLY} | ForEach-Object {{ {PASS} }}", 3),
    "in parallel": (f"1 | ForEach-Object -Parallel {{ {FAIL}; {PASS} }}", 1),
    "in Invoke-Command": (f"Invoke-Command {{ {FAIL}; {PASS} }}", 1),
    "in a job": (f"$null = Start-Job {{ {FAIL}; {PASS} }} | Wait-Job", 1),
    "a pipe under Continue": (f"$ErrorActionPreference = 'Continue'\n{FAIL} | {PASS}\n{PASS}", 3),
    "a pipe under SilentlyContinue": (f"$ErrorActionPreference = 'SilentlyContinue'\n$x = {FAIL} | {PASS}", 3),
}


def test_a_failure_that_the_script_deals_with_does_not_end_it(tmp_path):
    (tmp_path / "poll.py").write_text(POLL_PY)
    script = "Set-StrictMode -Version Latest\n" + "".join(f"{text}\n'{name}'\n" for name, text in DEALT_WITH.items())
    done = run_script("pwsh", script, tmp_path)
    assert (done.code, done.stdout.split()) == (0, [*DEALT_WITH]), done


@pytest.fixture(scope="module")
def look_alikes(tmp_path_factory):
    scripts = {name: script for name, (script, _) in NOT_DEALT_WITH.items()}
    return run_in_one_pwsh(scripts, tmp_path_factory.mktemp("look-alikes"))


@pytest.mark.parametrize("name", NOT_DEALT_WITH)
def test_a_look_alike_fails(look_alikes, name):
    assert look_alikes[name].code == NOT_DEALT_WITH[name][1]


def test_xfail_does_not_excuse_a_syntax_error(project):
    path = f"{Path(pwsh()).parent}{os.pathsep}{os.environ['PATH']}"
    outcome = project.run("checks: [{id: a, shell: pwsh, run: 'if (', xfail: it fails}]", env={"PATH": path})
    assert outcome.red == ["a"] and "line 1 of the script" in outcome.steps["a"]["message"]


def test_stderr_that_became_an_error_is_explained(tmp_path):
    # Windows PowerShell makes this record of a redirected line.
    done = run_script("powershell", "Write-Error 'a warning' -ErrorId NativeCommandError", tmp_path)
    assert done.code == 1
    assert "a warning" in done.stderr
    assert "redirected with 2>" in done.stderr


def test_constrained_language_mode_is_named(tmp_path):
    checked = ROOT / "runner/planrun/host/shells/powershell/checked.ps1"
    command = "$ExecutionContext.SessionState.LanguageMode = 'ConstrainedLanguage'; & $env:CHECKED"
    done = run_command([pwsh(), "-NoProfile", "-Command", command], tmp_path, {"CHECKED": str(checked)})
    assert done.code == 1
    assert "checked: false" in done.stdout
