"""The exception that ends a Python program is its step's message."""

import json
import sys

import pytest

pytestmark = pytest.mark.slow
NAN = "RuntimeError: loss is nan"
RAISE = "raise RuntimeError('loss is nan')"
LOGGED = "import traceback\ndef load():\n    try: 1 / 0\n    except Exception: traceback.print_exc()\nload()\n"
CAUGHT = "import logging\ntry: import flash\nexcept ImportError: logging.exception('falling back')"
PROGRAMS = {
    "plain": (f"print('buffered')\n{RAISE}", NAN),
    "several-lines": ("raise OSError('CUDA error: assert\\nFor debugging: wait')", "OSError: CUDA error: assert"),
    "starts-below": ("raise AssertionError('\\nNot equal\\nx: 1')", "AssertionError: Not equal"),
    "bare": ("assert 0", "AssertionError"),
    "chained": (f"try: 1 / 0\nexcept Exception: {RAISE}", NAN),
    "dotted": (
        "import json; json.loads('')",
        "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
    ),
    "syntax": ("def f(:", "SyntaxError: invalid syntax"),
    "noise-after": (f"import atexit; atexit.register(lambda: 1 / 0)\n{RAISE}", NAN),
    "after-a-logged-one": (LOGGED + RAISE, NAN),
    "logged": (f"{LOGGED}raise SystemExit('too slow')", "exited with code 1"),
    "own-code": (f"{LOGGED}raise SystemExit(3)", "exited with code 3"),
    "mere-words": ("raise SystemExit('ValueError: in a log')", "exited with code 1"),
}


def test_the_exceptions_line_is_the_message_of_any_step(project):
    steps, expected = [], {}
    for name, (code, message) in PROGRAMS.items():
        project.write(f"{name}.py", code)
        steps += [{"id": name, "run": [sys.executable, f"{name}.py"]}, {"id": f"inline-{name}", "python": code}]
        expected |= {name: message, f"inline-{name}": message}
    expected |= {"inline-logged": "SystemExit: too slow", "inline-mere-words": "SystemExit: ValueError: in a log"}
    steps += [{"id": "caught", "python": f"{CAUGHT}\nraise SystemExit(1)"}]
    steps += [{"id": "went-on", "run": "python3 caught.py; sleep 0.2; echo trained; false"}]
    expected |= dict.fromkeys(["caught", "went-on"], "exited with code 1")
    project.write("caught.py", CAUGHT)
    project.write("sets.sh", "python3 plain.py")
    others = {
        "script": {"run": "echo starting; python3 plain.py 2>&1 | cat"},
        "probe": {"probe": {"tool": sys.executable, "args": "plain.py"}},
        "activate": {"activate": {"script": "sets.sh"}},
        "server": {"run": "python3 plain.py", "background": {"ready": {"stdout": "listening"}}},
        "suite": {"run": "python3 plain.py", "junit": {"path": "none.xml"}},
        "child": {
            "python": f"import multiprocessing as m\ndef f(): {RAISE}\nm.get_context('fork').Process(target=f).start()"
        },
        "retried": {"python": RAISE, "retries": 1},
    }
    outcome = project.run(json.dumps({"checks": steps + [{"id": name, **step} for name, step in others.items()]}))
    assert {name: step["message"] for name, step in outcome.steps.items()} == expected | dict.fromkeys(others, NAN)
    assert outcome.steps["plain"]["details"] == "exited with code 1"
    assert f"FAILED plain: {NAN}" in outcome.stdout and f"attempt 1: {NAN}" in outcome.log("retried")
    assert outcome.junit.find(".//testcase[@name='plain']/failure").get("message") == NAN


def test_under_torchrun_it_is_the_ranks_own(project):
    project.write("train.py", f"import torch.distributed as d\nd.init_process_group('gloo')\n{RAISE}")
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "train.py"]
    assert project.run(json.dumps({"checks": [{"id": "a", "run": command}]})).steps["a"]["message"] == NAN
