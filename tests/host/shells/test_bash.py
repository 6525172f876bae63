"""The failures that `set -e` passes over, and the conditions that look like them, under a real bash."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.host.environment import Environment
from planrun.host.shells import ShellScript, bash

# `bad` exits with 3, and `missing` is no program. Each script is followed by a line that must not be reached.
RED = [
    "bad && echo ok",
    "false&&echo ok",
    "cd nowhere && true",
    "true && bad && echo ok",
    "[ -f log ] && bad && echo ok",
    "bad || bad && echo ok",
    "bad 2>/dev/null && echo ok",
    "bad >log 2>&1 && echo ok",
    "bad | cat >copy && echo ok",
    "time bad &&\n  # why\n  echo ok",
    "(bad; true) && echo ok",
    "{ bad; true; } && echo ok",
    "diff log /dev/null && echo same",
    "for i in 1 2; do bad && echo ok; done",
    "case a in a) bad && echo ok;; esac",
    "f() { bad && echo ok; true; }; f",
    "x=$(bad && echo ok; echo more)",
    "bad <<END && echo ok\ntext\nEND",
    "bad && cat <<END\ntext\nEND",
    'bad && echo ok; echo "code $?"',
    "cd nowhere && grep -q ERROR log && exit 9",
    "cd nowhere && true && exit 0",
    "! grep ERROR log",
    "! cat log | grep ERROR",
    "! grep ERROR nowhere",
    "! { true; }",
    "! missing",
    "true && ! true",
    "export X=$(bad)",
    'declare -r X="$(bad)"',
    "readonly X=`bad`",
    "f() { local x=$(bad); }; f",
    "export CC=$(which missing)",
    "X=$(bad) true",
    "x=$(bad)$(true)",
    "x=($(bad) $(true))",
    'echo "driver $(missing --version)"',
    'echo "$(echo "$(bad)")"',
    'echo "$(bad; echo more)"',
    'echo "$(bad | grep x)"',
    'echo "$(exit 1)"',
    'echo "${UNSET:-$(bad)}"',
    'echo "$(<nowhere)"',
    'echo "$(cd nowhere && pwd)"',
    'touch "made$(bad)"',
    'echo a >"out$(bad)"',
    'cat <<<"$(bad)"',
    "cat <<END\n$(bad)\nEND",
    "cat <<END\n  a\n  $(bad)\nEND",
    "echo $(($(bad) + 1))",
    "for x in $(bad); do :; done",
    "case $(bad) in *) ;; esac",
    "cat <(bad)",
    "while read -r line; do :; done < <(bad)",
    "mapfile -t lines < <(missing)",
    "f() { export X=$(bad); }; f || exit 1",
    "if [ 1.5 -gt 1 ]; then exit 9; fi",
    'if test "" -gt 1; then exit 9; fi',
    "if [ $UNSET = a ]; then exit 9; fi",
    "x=1.5; if [[ $x -gt 1 ]]; then exit 9; fi",
    "x=1.5; if ((x > 1)); then exit 9; fi",
    "x=1.5; [ $x -gt 1 ] && exit 9",
    "x=1.5; [ $x -gt 1 ] && exit 9 || true",
    "x=1.5; while [ $x -gt 1 ]; do exit 9; done",
    "x=1.5; for ((i = 0; i < x; i++)); do exit 9; done",
    "echo $((1.5 * 2))",
    "exec 2>/dev/null; x=1.5; y=$((x * 2))",
    "shopt -s extglob\necho !(x) $((1 / 0))",
    "echo ${a b}",
    "if missing; then exit 9; fi",
    "if false; then :; elif ! missing; then :; fi",
    "if missing | grep FAULT; then exit 9; fi",
    "if bad | grep FAULT; then exit 9; fi",
    "if grep ERROR nowhere; then exit 9; fi",
    "if cat nowhere | grep ERROR; then exit 9; fi",
    "if grep ERROR <nowhere; then exit 9; fi",
    "if seq 300000 | grep -q 5; then exit 9; fi",
    'if [ "$(missing)" = FAULT ]; then exit 9; fi',
    "if x=$(missing); then exit 9; fi",
    "grep -q ERROR nowhere && exit 9",
    "grep -q ERROR nowhere && exit 9 || echo clean",
    "f() { missing | grep FAULT; }; if f; then exit 9; fi",
    "until missing; do sleep 0; break; done",
    "f() { bad; echo ok; }; f || exit 9",
    "f() { bad; echo ok; }; if f; then echo passed; fi",
    "f() { bad; true; }; g() { f; true; }; g && echo ok",
    "f() { true && bad; true; }; f | cat || exit 9",
    "(bad; true) || exit 9",
    "for c in bad true; do $c; done || exit 9",
    "x=$(bad; echo a) || exit 9",
    "f() { bad; echo ok; }; for t in f; do $t || exit 9; done",
    'f() { bad; echo ok; }; run() { if "$@"; then echo passed; else exit 9; fi; }; run f',
    'f() { bad; true; }; retry() { for i in 1 2; do "$@" && return 0; sleep 0; done; return 1; }; retry f || exit 9',
    "test_a() { cd nowhere && true; echo a; }; for t in a; do test_$t; done",
    "test_a() { export X=$(missing); }; t=a; test_$t",
    "test_a() { ! true; echo a; }; t=a; test_$t",
    "f() { bad; { true; } || exit 9; }; f || exit 9",
    "f() { bad; true; }; f || failed=1",
    "f() { bad; true; }; f || { echo a; ((++failed)); }",
    "f() { bad; true; }; f || echo f >>failures",
    "f() { bad; true; }; f && echo passed || echo failed",
    "f() { bad; true; }; die() { echo $1; exit 9; }; f || die a",
    "f() { { return 0; } || true; }; f; f || true; echo $(bad)",
    "if missing | grep FAULT; then exit 9; fi\necho a | cat; echo ${PIPESTATUS[0]}",
    "set +e; true & wait; set -e; bad & wait",
    "(exit 3)",
    "echo a | while read -r line; do exit 3; done",
    "bad & true & wait",
    "bad &\nsleep 0.1\nwait",
    "bad | cat & wait",
    "missing & wait",
    "bad && true & wait",
    "bad & a=$!; true & wait $a $!",
    "IFS=,; bad & a=$!; true & wait $a $!",
    "declare -i n; n=1.5",
    "shopt -s failglob; echo *.nowhere",
    "(bad & wait)",
    "sleep 60 & server=$!; bad & kill $server; wait",
]
# These go on to their end, and fail there.
RED_AT_THE_END = ["bad &\ntrue", "bad &\nexit 0", "trap 'echo done' EXIT\nbad &\ntrue"]

GREEN = [
    "cd . && echo a",
    "true && true &&\n  echo a # b && c",
    "[ -f nowhere ] && echo a",
    "[[ -f nowhere ]] && bad && echo a",
    "true && test -f nowhere && bad",
    "((0)) && bad",
    "grep -q FAULT log && bad",
    "cat log | grep -q FAULT && bad",
    "command -v missing >/dev/null && missing",
    "which missing && missing; type missing && missing",
    "cmp -s log /dev/null && bad",
    "flag=false; $flag && bad",
    "! true && bad",
    "has() { command -v $1; }; has missing && missing",
    "has() { if [ -f nowhere ]; then return 0; fi; return 1; }; has && bad",
    "bad && exit 9",
    "bad && { echo wrong; exit 9; }",
    "bad && echo wrong && exit 9",
    "for i in 1 2; do bad && grep -q a log && break; done",
    "f() { n=$(grep -c FAULT log); [ $n = 0 ]; }; f || exit 9",
    "echo $(expr 1 - 1)",
    "sleep 60 & sleep 60 & kill $(jobs -p); wait",
    "set -x; a=1 b=\n[ -z $b ] && echo $(echo a)",
    "if cat <<END; then\na\nEND\necho b && cat <<A <<B\nc\nA\nd\nB\nfi",
    "set -- a; for i do [ \\( $i \\< b \\) ] && echo a; done",
    "v=$(bad) 2>/dev/null || v=a\necho $v",
    "exec > >(cat); echo a",
    "bad && found=1",
    "for c in bad true; do $c && break; done",
    "bad && echo a || echo b",
    "missing && echo a || echo b",
    "missing || true; grep a nowhere || :; [ a -gt 1 ] || true",
    "missing || echo a",
    "x=$(missing) || x=a; echo $x",
    "f() { missing; }; f || echo a",
    "bad || code=$?; echo $code",
    "bad && echo a\ncode=$?; echo $code",
    "bad | true || echo ${PIPESTATUS[0]}",
    "set +e; bad && echo a; ! true; echo $(bad); export X=$(bad); bad & wait; set -e",
    "! grep FAULT log",
    "! bad",
    "! { bad; }",
    "if command -v missing; then missing; fi",
    "if ! missing 2>/dev/null; then echo a; fi",
    "if missing &>/dev/null; then bad; fi; if missing >/dev/null 2>&1; then bad; fi",
    "if missing 2>/dev/null | grep -q a; then bad; fi",
    "if grep -qs a nowhere; then bad; fi",
    "if bad; then bad; else echo $?; fi",
    "if [ a -eq a ] 2>/dev/null; then bad; fi",
    'x=2 y=; if [[ "$x" -gt 1 && ($y -eq 0 || -1 -lt ${#x}) ]] && ((x > 1)); then echo a; fi',
    "for ((i = 0; i < 2; i++)); do echo $i; done",
    "if grep -q ERROR <log; then echo a; fi",
    "until grep -q a up; do echo a >up; done",
    "until cat up | grep -q a; do echo a >up; done",
    'while [ "$(cat up)" != a ]; do echo a >up; done',
    "up() { cat up | grep -q a; }; until up; do echo a >up; done",
    "up() { for i in 1 2; do x=$(cat up); [ $x ] && return 0; echo a >up; sleep 0; done; }; up || exit 9",
    "while read -r line; do echo $line; done <log",
    "export X=$(echo a); f() { local n=$(grep -c FAULT log); echo $n $X; }; f",
    'echo "$(bad || true)" "$(grep -c FAULT log)" "$(seq 300000 | head -1)" $(<log) `echo a`',
    'echo "$(missing 2>/dev/null)" "$([ -f nowhere ] && echo a)" $(for i in 1; do [ -z a ] && echo a; done)',
    'echo "$(bad)" || true',
    '[ -z "$(command -v missing)" ] && echo a',
    'bad || echo "$(echo $?)"',
    "diff <(echo a) <(echo a); head -1 <(yes)",
    "cat <<'END'\n$(bad) && b\nEND\ncat <<\\END\n$(bad)\nEND\ncat <<END\n\\$(bad) $((1 << 2)) $(echo é)\nEND",
    "echo 'bad && $(bad)' \"\\$(bad)\" é && echo ü",
    "f() { bad; true; }; f || true",
    "f() { bad; bad; }; f || echo a; (true; true) || exit 9",
    "f() { bad; [ $? = 3 ]; }; f || exit 9",
    "f() { mkdir -p d; cd $_; echo $1; }; f a || exit 9",
    "f() { cd . && echo $(echo a); }; export -f f; bash -c f",
    "true & true & wait",
    "for i in 1 2; do true & done; wait; echo $#",
    "case a in a) true & ;; esac; wait",
    "bad & wait $! || echo $?; wait",
    "bad & wait || true",
    "true & true & wait -n; wait",
    "sleep 60 & kill $!; wait",
    "sleep 60 & kill %1; wait",
    "sleep 60 >/dev/null 2>&1 & trap 'kill $!' EXIT",
    "set -u; true & wait; [ -f log ] && echo $(echo a); ! bad",
    "shopt -s extglob expand_aliases\nalias a='echo a'\na l@(og) && a",
    "time { true; } && echo a",
    "echo $((10#08)) && exit",
    "bad >/dev/null 2>&1 && echo a; missing &>/dev/null && echo a",
    "f() { local v=$(cat nowhere 2>/dev/null); echo $v; }; f",
    "{ echo a; missing; echo b; } >out 2>&1 || echo warning",
    "f() { echo $(bad); bad; true; }; warn() { echo $1 >&2; }; f || echo a; f || warn a; t=f; $t || true",
    "f() { $1; true; }; g() { f bad || true; true; }; f true || exit 9; g || exit 9",
    "set +e; bad & wait; echo $?; bad & a=$!; true & wait $a $!; echo $?; set -e",
    "if bad | grep a; then echo a | cat; else echo ${PIPESTATUS[@]}; fi",
    "f() { echo $@; }; true | true; f ${PIPESTATUS[@]} || exit 9",
    "f() { echo a; }; trap $'f\\nf\\nsource /dev/stdin <<<\\'f\\nf\\'' EXIT; true && true",
    "set +e; bad & set -e; sleep 0.1",
    "bad & set +e; wait; echo $?; set -e",
    "if [[ $count -gt 0 ]]; then bad; fi",
    'f() { [ "$(cat up)" = a ]; }; poll() { until "$@"; do echo a >up; done; }; poll f',
    *(
        f"f() {{ echo x >>up; test $(wc -l <up) -ge 2; }}; retry() {{ {body}; }}; retry f || exit 9"
        for body in (
            'for i in 1 2 3; do "$@" && return 0; sleep 0; done; return 1',
            'until "$@"; do :; done',
            '"$@" || { sleep 0; "$@"; }',
            'for i in 1 2; do "$@"; [ $? = 0 ] && return 0; done',
        )
    ),
]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "bad").write_text("#!/bin/sh\nexit 3\n")
    (tmp_path / "bad").chmod(0o755)
    (tmp_path / "log").write_text("ERROR\n")

    def run(script, checked=True):
        """Return the exit code that counts, the output, and what the checks say."""
        (tmp_path / "up").unlink(missing_ok=True)
        launch = bash.prepare(ShellScript("bash", [script], [], tmp_path, Environment(os.environ), checked=checked))
        env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", **launch.env}
        ended = subprocess.run(launch.argv, cwd=tmp_path, env=env, capture_output=True, text=True)
        failure = launch.failure(ended.returncode)
        return failure.code if failure else ended.returncode, ended.stdout, failure

    return run


@pytest.mark.parametrize("script", RED)
def test_a_failure_ends_the_script(run, script, tmp_path):
    code, output, _ = run(f"{script}\necho reached")
    assert code != 0 and "reached" not in output
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("script", RED_AT_THE_END)
def test_a_job_that_nothing_waits_for_counts(run, script):
    code, _, failure = run(script)
    assert code == 3 and failure.message.endswith("a background job failed")


@pytest.mark.parametrize("script", GREEN)
def test_a_right_script_does_what_it_does_in_plain_bash(run, script):
    script += "\necho reached"
    assert run(script) == (0, run(script, checked=False)[1], None)


@pytest.mark.parametrize(
    "script",
    [
        "f() { echo a; (true; true); }; f || exit 9; { f; } && f; f || true",
        "true && echo $(echo a) $(true && true) $(grep -c FAULT log); ! bad; if grep -q a <log; then :; fi",
        "trap 'echo a >&2' EXIT; [ -f log ] && true",
        "{ sleep 60 & } 2>/dev/null; { kill $!; } 2>/dev/null; wait",
    ],
)
def test_a_trace_holds_only_the_scripts_own_commands(run, script):
    script = f"exec 2>&1; set -x; {script}"
    assert run(script) == run(script, checked=False)


@pytest.mark.parametrize("script", ["bad && true", "if missing; then :; fi", "f() { bad; true; }; f || exit 9"])
def test_a_failing_check_is_not_traced_and_leaves_stderr_to_the_scripts_trap(run, script):
    code, output, _ = run(f"exec 2>&1; trap 'echo cleaned >&2' EXIT; set -x; {script}; true")
    assert code != 0 and "planrun_" not in output and output.endswith("\ncleaned\n")


@pytest.mark.parametrize("script", ["[ 1.5 -gt 1 ] && exit 9", "echo $((1.5))", "if missing; then :; fi"])
def test_a_fault_in_the_script_is_told_apart_without_its_message(run, script):
    assert run(f"exec 2>&-\n{script}\ntrue")[2].kind == "broken"


# Each place takes a command, and must fail if that does.
PLACES = [
    "@ && echo a",
    "true && @ && true",
    "[ -f log ] && @",
    "export X=$(@)",
    'echo "a $(@)"',
    "cat <(@)",
    "for x in $(@); do echo $x; done",
    "@ | cat && echo a",
    "@ & wait",
]
# And each frame takes a script.
FRAMES = [
    "@",
    "if true; then\n@\nfi",
    "if false; then :; else\n@\nfi",
    "for i in 1 2; do\n@\ndone",
    "case a in a)\n@\n;; esac",
    "{\n@\n} >&1",
    "(\n@\n)",
    "f#() {\n@\n}\nf#",
    "f#() {\n@\n}\nf# || exit 9",
    "(\n@\n) | cat",
    'echo "$(\n@\n)"',
]


@pytest.mark.slow
@settings(max_examples=150)
@given(st.sampled_from(PLACES), st.lists(st.sampled_from(FRAMES), max_size=3), st.sampled_from(["bad", "missing"]))
def test_a_failure_counts_at_any_depth_and_a_success_changes_nothing(run, place, frames, failing):
    script = place
    for depth, frame in enumerate(frames):
        script = frame.replace("#", str(depth)).replace("@", f"{script}\necho {depth}")
    script += "\necho reached"
    assert run(script.replace("@", failing))[0] != 0
    right = script.replace("@", "echo b")
    assert run(right) == (0, run(right, checked=False)[1], None)


@pytest.mark.slow
@given(
    st.lists(st.tuples(st.sampled_from(["&&", "||"]), st.sampled_from(["[ a ]", "[ ]", "echo a", "! bad"])), min_size=1)
)
def test_a_list_of_conditions_takes_the_path_that_it_takes_in_plain_bash(run, links):
    script = "true " + " ".join(f"{operator} {command}" for operator, command in links) + " && echo b\necho reached"
    assert run(script)[:2] == run(script, checked=False)[:2]
