"""A value arrives in a bash script as one literal word, wherever it stands."""

import contextlib
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.errors import StepError
from planrun.host.environment import Environment
from planrun.host.shells import BrokenScript, ShellScript, UnsafeValue, bash

PLACES = [
    "printf %s @",
    'printf %s "@"',
    "printf %s '@'",
    "printf %s $'@'",
    'x=@; printf %s "$x"',
    'printf %s "$(printf %s @)"',
    "printf %s \"$(printf %s '@')\"",
    "# it's @\nprintf %s @ # \"",
    "cat <<END | head -c -1\n@\nEND",
    "cat >/dev/null <<'END'\nit's\nEND\nprintf %s @",
    "echo \\' $((1 << 2)) ${#HOME} >/dev/null; [[ @ == @ ]] && printf %s @",
    "case x in x) printf %s @;; esac",
    "cat <<< @ | head -c -1",
    "x=\"$(case a in a) printf '%s' '@';; esac)\"; printf %s \"$x\"",
    "printf %s \"$(case a in (b) ;; a|eval) case b in b) :;; esac; printf %s '@';; esac; echo)\"",
    "printf %s \"$(f() { printf %s '@'; }; f)\"",
    'printf %s "$( ((1)); printf %s @)"',
    "printf %s ${UNSET:-@}",
    'printf %s "${UNSET:-@}"',
    'x=@; printf %s "${x#@}@"',
    "x=(eval '@'); printf %s \"${x[*]}\" | tail -c +6",
    ": rocm[a,@] --do eval @ 'ok; let us' \"; let @\" $(:) let @; printf %s @",
    "[[ @ =~ ^@$ && 1 -gt 0 ]] && printf %s '@'",
    "cat <<-END <<'TWO' >/dev/null; cat <<END | head -c -1\n\t'@'\n\tEND\nit's\nTWO\n$(printf %s '@')\nEND",
    'printf %s "$(cat <<END\n@\nEND\n)"',
    ": $'\\'' \"it's\" a#'b' $# $$ \\\n; printf %s $'@'",
]
NASTY = st.lists(st.sampled_from([*" \t\n'\"`$\\*?;&|()[]{}!#~é", "$(exit 9)", "$HOME", "-n", "END"]), max_size=8)


@pytest.mark.slow
@given(value=NASTY.map("".join) | st.text(st.characters(exclude_characters="\0", codec="utf-8")))
def test_a_value_stays_text(tmp_path, value):
    texts = "\nprintf '\\0'\n".join(PLACES).replace("@", "a@z").split("@")
    launch = bash.prepare(ShellScript("bash", texts, [value] * (len(texts) - 1), tmp_path, Environment({})))
    printed = subprocess.run(launch.argv, env={**os.environ, **launch.env}, capture_output=True, check=True).stdout
    assert printed.decode().split("\0") == [f"a{value}z"] * len(PLACES)


@pytest.mark.parametrize(
    "script",
    [
        "echo $((@ + 1))",
        "(( @ > 1 ))",
        "[[ @ -gt 1 ]]",
        '[[ 1 -lt "@" ]]',
        "let x=@",
        "eval echo @",
        "a[@]=1",
        "echo ${x:@}",
        "echo `echo @`",
        "echo \\@",
        "cat <<'END'\n@\nEND",
        "cat <<@\nEND",
        "cat <<END\n$((@))\nEND",
        'echo "$(( ((1+2)*(3+4)) + @ ))"',
        "echo $[a[1] + @]",
        "echo ${a[@]}",
        "echo \"${x:-'@'}\"",
        "for ((i = 0; i < @; i++)); do :; done",
        "[[ -v @ ]]",
        "[[ -n a && ( '@ 1' -eq 1 ) ]]",
        "if ! A=1 eval 'a; b' 2>&1 \\\n @; then :; fi",
        'eval "$(echo @)"',
        "case a in a) let x=@;; esac",
        "f() { local -r -i x=@; }",
        "true && a[b[1] + @]=1",
    ],
)
def test_where_it_could_not_it_is_refused(script):
    with pytest.raises(UnsafeValue):
        bash.check(script.split("@"))


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("echo pip install rocm[libraries,device-@]", "pip install rocm[libraries,device-3]"),
        ("echo pytest t.py -k test_x[@] opts[@]=1", "pytest t.py -k test_x[3] opts[3]=1"),
        ("echo train.py --do eval --epochs @", "train.py --do eval --epochs 3"),
        ('echo "ok; let us go @"', "ok; let us go 3"),
        ('echo "$(( ((1+2)*(3+4)) + 1 )) @"', "22 3"),
        ("[[ $(seq @ | wc -l) -gt 2 ]] && echo $(( $(seq @ | wc -l) + 1 ))", "4"),
        ("[[ 1 -lt 2 && @ == 3 ]] && [ @ -gt 2 ] && echo @", "3"),
        ("eval :; let x=1 # eval @\nn=@; echo $((n + x))", "4"),
        ("echo $((echo a); echo '@')", "a 3"),
        ("x=$(cat <<END\nit's @\nEND); echo $x '@'", "it's 3 3"),
    ],
)
def test_an_ordinary_line_is_taken(script, printed, tmp_path):
    launch = bash.prepare(ShellScript("bash", script.split("@"), ["3"] * script.count("@"), tmp_path, Environment({})))
    ended = subprocess.run(launch.argv, env={**os.environ, **launch.env}, capture_output=True, check=True, text=True)
    assert ended.stdout == printed + "\n"


@pytest.mark.parametrize(
    ("script", "value"),
    [
        *(
            (script, "a[$(touch ran)]")
            for script in (
                "n=@; echo $((n + 1))",
                "n=@; [[ $n -gt 1 ]]",
                "n=@; echo ${HOME:n}",
                "n=@; echo ${!n}",
                "n=@; b=(1); echo ${b[n]}",
                "echo $(( $(echo @) ))",
                "b=([@]=1)",
                "declare -i n; n=@",
                "printf -v @ x",
                "test -v @",
                "read @ <<< 1",
            )
        ),
        ("declare -a b=@", "($(touch ran))"),
    ],
)
def test_a_value_that_bash_would_run_by_way_of_a_variable_is_refused(script, value, tmp_path):
    texts = script.split("@")
    subprocess.run(["bash", "-c", bash.rendered(texts)], env={**os.environ, "PLANRUN_VALUE_0": value}, cwd=tmp_path)
    assert (tmp_path / "ran").exists()
    with pytest.raises(StepError, match="bash could run"):
        bash.prepare(ShellScript("bash", texts, [value], tmp_path, Environment({})))


@pytest.mark.parametrize("value", ["[fix] handle `foo`", "test_a[x] in $(pwd)", '{"a": [1], "b": "${HOME}"}'])
def test_a_substitution_that_lies_outside_the_brackets_is_plain_text(value, tmp_path):
    launch = bash.prepare(ShellScript("bash", ["test 1 -eq 1; printf %s ", ""], [value], tmp_path, Environment({})))
    assert subprocess.check_output(launch.argv, env={**os.environ, **launch.env}, text=True) == value


PIECES = ["@", "case ", "esac", "[[ ", " ]]", " -gt ", "eval ", "<<E", "\nE\n", "a[", "${a:-", *" \n\\'\"`$(){}[];&#="]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_no_script_breaks_the_scanner(script):
    with contextlib.suppress(UnsafeValue, BrokenScript):
        assert bash.rendered(script.split("@")).count("{PLANRUN_VALUE_") == script.count("@")
