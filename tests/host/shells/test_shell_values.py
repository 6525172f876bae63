"""Where a value is refused. None of this needs the shell, so it is the same on any system."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.host.environment import Environment
from planrun.host.shells import ShellScript, UnsafeValue, shell_named


def prepare(shell, script, value, folder):
    texts = script.split("{}")
    return shell_named(shell).prepare(ShellScript(shell, texts, [value] * (len(texts) - 1), folder, Environment({})))


@pytest.mark.parametrize(
    ("shell", "script", "where"),
    [
        ("cmd", "echo %{}%", "after a %"),
        ("cmd", "echo 100% of {}", "after a %"),
        ("cmd", "echo ^{}", r"after a \^"),
        ("cmd", "tool ^\n{}", r"after a \^"),
        ("cmd", "echo {}>file", "before a redirection"),
        ("cmd", ":{}", "in a label"),
        ("pwsh", "{} --version", "start of a statement"),
        ("pwsh", "a # note\n  {}", "start of a statement"),
        ("pwsh", "a | {}", "start of a statement"),
        ("pwsh", "tool '{}", "nothing closes"),
        ("pwsh", "tool --% {}", "after --%"),
        ("pwsh", "@'\n{}\n'@", "single-quoted here-string"),
        ("pwsh", "tool ${env:{}}", "variable's name"),
        ("pwsh", "tool 'a'{}", "beside a quote"),
        ("pwsh", "tool {}$a", "beside a quote"),
        ("pwsh", 'tool "`{}"', "after a backtick"),
    ],
)
def test_an_unfit_place_is_refused_when_the_plan_loads(shell, script, where):
    with pytest.raises(UnsafeValue, match=where):
        shell_named(shell).check(script.split("{}"))


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("cmd", "echo 100%% of %PATH% %~dp0{} ^^{}"),
        ("cmd", "rem 100% {}\n:: {}"),
        ("cmd", "tool ^\n  {} >{} 2>&1"),
        ("pwsh", "& {} pkg@{} # it's {}\n$a = {}; tool `\n  {}"),
        ("pwsh", 'if ([int]{} -gt 1) { "{}" }'),
    ],
)
def test_a_fit_place_is_taken(shell, script, tmp_path):
    shell_named(shell).check(script.split("{}"))
    assert "marker" in prepare(shell, script + "\necho {}", "marker", tmp_path).env.values()


@pytest.mark.parametrize(
    ("shell", "script", "value", "why"),
    [
        ("cmd", "tool {}", "50%", "holds '%'"),
        ("cmd", "echo {}", "a\nb", r"holds '\\n'"),
        ("cmd", "tool {}", 'a"b', "holds '\"'"),
        ("cmd", 'echo "{}"', 'a"b', "between quotes"),
        ("cmd", "call tool {}", "a^b", "after `call`"),
        ("cmd", "for %%f in ({}) do echo %%f", "*", "after `for`"),
        ("cmd", "(echo {}) | sort", "a&b", "in a pipe"),
        ("cmd", "setlocal EnableDelayedExpansion\ntool {}", "a!", "delayed expansion"),
        ("cmd", 'tool "a"{}', "b c", "beside a quote"),
        ("cmd", "tool {}", "x" * 9000, "longer than a line"),
        ("powershell", "tool {}", 'a"b', "holds '\"'"),
        ("powershell", "tool {}", "a b\\", "backslash"),
        ("powershell", "tool {}", "", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_value_that_would_be_changed_is_refused(shell, script, value, why, tmp_path):
    with pytest.raises(UnsafeValue, match=why):
        prepare(shell, script, value, tmp_path)


PIECES = ["{}", "if ", "for ", " do ", "else", "rem ", "echo ", "a", "==", "$(", "@'\n", *" \n\r\"'`()&|<>^%:@#${}é"]


@settings(max_examples=150)
@given(st.sampled_from(["cmd", "pwsh"]), st.lists(st.sampled_from(PIECES), max_size=16).map("".join))
def test_no_script_breaks_the_rewriting_or_gets_a_value_into_its_text(tmp_path, shell, script):
    try:
        launch = prepare(shell, script, "the marker", tmp_path)
    except UnsafeValue:
        assert "{}" in script
        return
    with open(launch.env["PLANRUN_SCRIPT"], encoding="utf-8") as file:
        text = file.read()
    assert "marker" not in text
    assert text.count("PLANRUN_VALUE_") == script.count("{}")
