"""`checked: false`: a script passes or fails as it does in GitHub Actions, and its values stay text."""

import json

import pytest

from tests.host.support import SHOW_ARGUMENTS, VALUE, on_windows, run_script

pytestmark = pytest.mark.slow
FAIL, PASS = "& $env:PY -Sc 'raise SystemExit(3)'", "& $env:PY -Sc pass"


def case(shell, *rest, name):
    return pytest.param(shell, *rest, id=f"{shell}: {name}", marks=on_windows if shell == "cmd" else ())


@pytest.mark.parametrize(
    ("shell", "script", "code", "words"),
    [
        case("bash", "x=$(false; echo a)\necho $x", 0, "a", name="inside a substitution"),
        case("bash", "echo a\n(exit 3) | cat\necho b", 3, "a", name="in a pipe"),
        case("cmd", "cmd /c exit 3\necho é\ncmd /c exit 0", 0, "é", name="in the middle"),
        case("cmd", "echo a\ncmd /c exit 3\necho b", 3, "a b", name="last program"),
        case("cmd", "exit /b 7\necho b", 7, "", name="exit"),
        case("pwsh", f"{FAIL}\n'é'\n{PASS}\n[pscustomobject]@{{ A = 1 }}", 0, "é A - 1", name="in the middle"),
        case("pwsh", f"{FAIL}\n'b' # a comment", 3, "b", name="last program"),
        case("pwsh", "'a'", 0, "a", name="no program"),
        case("pwsh", f"{PASS}\nGet-Item nowhere\n'b'", 1, "", name="cmdlet"),
        case("pwsh", "'a'\nif (", 1, "", name="syntax error"),
        case("powershell", f"{FAIL}\nexit 0", 0, "", name="exit 0"),
        case("powershell", "exit 7", 7, "", name="exit"),
    ],
)
def test_only_the_shell_judges(tmp_path, shell, script, code, words):
    done = run_script(shell, script, tmp_path, checked=False)
    assert (done.code, " ".join(done.stdout.split())) == (code, words), done


@pytest.mark.parametrize(
    ("shell", "python"),
    [case("bash", '"$PY"', name="word"), case("cmd", '"%PY%"', name="word"), case("pwsh", "& $env:PY", name="word")],
)
def test_a_value_stays_one_word(tmp_path, shell, python):
    values = ["a b & exit 9", "$(exit 9); 'é'"]
    done = run_script(shell, f'{python} -Sc "{SHOW_ARGUMENTS}" {VALUE} "{VALUE}"', tmp_path, values, checked=False)
    assert (done.code, json.loads(done.stdout)) == (0, values)
