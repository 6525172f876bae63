"""Failures that Python alone would exit with 0 after, and references that are used as if they were not text."""

import sys
import textwrap

import pytest

from planrun.plan.references import Script
from planrun.plan.source import Foreign
from planrun.steps.command.python import KIND
from tests.support import WINDOWS, Project

THREAD = "import os, sys, threading, time\ndef f(): {}\nt = threading.Thread(target=f); t.start()\n{}"
CHILD = """import multiprocessing, os, sys, time
def f(): {}
if __name__ == "__main__":
    p = multiprocessing.get_context("{}").Process(target=f); p.start()
    {}"""
POOL = """import multiprocessing
with multiprocessing.Pool(1) as pool: assert pool.map(abs, [-1]) == [1]"""
MANY = """import multiprocessing, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
for _ in range(50): p = multiprocessing.Process(); p.start(); p.join()"""
FUTURE = """from concurrent.futures import *
def f(card=0): assert card == 9, f"card {{card}}"
with ThreadPoolExecutor(1) as pool:
    {}"""
TASK = """import asyncio
async def f(): assert 0, "card 0"
async def main():
    global held
    {}
asyncio.run(main())"""
FIRST = """tasks = list(map(asyncio.create_task, [asyncio.sleep(0), asyncio.sleep(60), asyncio.wait_for(f(), 60)]))
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)"""
WRONG_CARD = "failed", "AssertionError: card 0"
# Each step's code, with its status and a part of its message or output.
PORTABLE = {
    THREAD.format("assert 1 == 2", "t.join()"): ("failed", "(f) ended with AssertionError()"),
    THREAD.format("time.sleep(0.2); 1 / 0", ""): ("failed", "ended with ZeroDivisionError"),
    THREAD.format("1 / 0", "t.join(); sys.exit(0)"): ("failed", "ended with ZeroDivisionError"),
    THREAD.format("1 / 0", "t.join(); os._exit(0)"): ("failed", "ended with ZeroDivisionError"),
    THREAD.format("1 / 0", "t.join(); sys.exit(7)"): ("failed", "exited with code 7"),
    THREAD.format("sys.exit(3)", "t.join()"): ("failed", "called sys.exit(3)"),
    THREAD.format("sys.exit()", "t.join()"): ("passed", ""),
    THREAD.format("pass", "threading.excepthook = print; threading.Thread(target=[].pop).start()"): ("passed", "pop"),
    "import atexit\n@atexit.register\ndef f(): assert 1 == 2": ("failed", "a callback ended with AssertionError"),
    "import atexit; atexit.register([].pop)": ("passed", "IndexError"),
    "import sys; sys.exit(256)": ("failed", "256"),
    "import os; os._exit(-512)": ("failed", ""),
    "import sys; sys.exit('why')": ("failed", "why"),
    "import os, pickle; pickle.loads(pickle.dumps(os._exit))(0)": ("passed", ""),
    FUTURE.format("pool.map(f, range(2))"): WRONG_CARD,
    FUTURE.format("wait([pool.submit(f)], return_when=FIRST_EXCEPTION)"): WRONG_CARD,
    FUTURE.format("held = pool.submit(f); wait([held]); wait([held], return_when=FIRST_EXCEPTION)"): WRONG_CARD,
    FUTURE.format("assert pool.submit(f).exception(); pool.submit(f, 9)"): ("passed", ""),
    FUTURE.format("try: list(pool.map(f, range(3)))\n    except AssertionError: pass"): ("passed", ""),
    TASK.format("await asyncio.wait([asyncio.create_task(f())])"): WRONG_CARD,
    TASK.format("held = asyncio.create_task(f()); await asyncio.wait([held])"): WRONG_CARD,
    TASK.format("await asyncio.wait([asyncio.get_running_loop().run_in_executor(None, [].pop)])"): (
        "failed",
        "IndexError",
    ),
    TASK.format("await asyncio.gather(f(), asyncio.to_thread([].pop), return_exceptions=True)"): ("passed", ""),
    TASK.format("asyncio.create_task(f()).cancel(); held = asyncio.create_task(asyncio.sleep(60))"): ("passed", ""),
    TASK.format(FIRST + ""): WRONG_CARD,
    TASK.format(FIRST + "; assert any([task.exception() for task in done]) and tasks[1] in pending"): ("passed", ""),
    CHILD.format("import threading; threading.Thread(target=[].pop).start()", "spawn", "p.join()"): (
        "failed",
        "exit code 1",
    ),
    TASK.format("f()"): ("failed", "RuntimeError: coroutine 'f' was never awaited"),
    "async def f(): pass\nheld = f()": ("failed", "RuntimeError: coroutine 'f' was never awaited"),
    "async def f(): pass\nf().close()": ("passed", ""),
    "n = ${{ gpu.count }}\nif [].count(0) == n: print()": ("failed", "TypeError: a reference is a str"),
    "n = ${{ gpu.count }}\nassert str(0) == n and type(n) is str and n in {str(0)}": ("passed", ""),
    "# assert False": ("error", "only comments"),
    CHILD.format("assert 1 == 2", "spawn", "p.join()"): ("failed", "exit code 1, which nothing read"),
    CHILD.format("time.sleep(60)", "spawn", "p.terminate(); p.join()"): ("passed", ""),
}
POSIX = {
    'import os, sys; sys.exit(os.system("false"))': ("failed", "256 would be read as 0"),
    CHILD.format("time.sleep(0.2); sys.exit(3)", "fork", "p.exitcode"): ("failed", "exit code 3"),
    CHILD.format("sys.exit(256)", "fork", "p.join(); p.close()"): ("failed", "exit code 1"),
    CHILD.format("os.kill(os.getpid(), 9)", "fork", "p.join()"): ("failed", "exit code -9"),
    CHILD.format("sys.exit(3)", "fork", "p.join(); assert p.exitcode == 3"): ("passed", ""),
    CHILD.format("time.sleep(60)", "fork", "p.kill(); p.join()"): ("passed", ""),
    CHILD.format("time.sleep(60)", "fork", "pass").replace("=f", "=f, daemon=True"): ("passed", ""),
    CHILD.format("1 / 0", "fork", "p.join()")
    .replace("import multiprocessing,", "mp = __import__('multi' 'processing'); import")
    .replace("multiprocessing.", "mp."): ("failed", "exit code 1"),
    POOL + "; pool.apply_async([].pop).wait()": ("failed", "IndexError"),
    POOL + "; result = pool.apply_async([].pop); result.wait(); assert not result.successful()": ("passed", ""),
    POOL: ("passed", ""),
    MANY: ("passed", ""),
}
CASES = PORTABLE if WINDOWS else PORTABLE | POSIX


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    steps = "".join("  - python: |\n" + textwrap.indent(code, " " * 6) + "\n" for code in CASES)
    return Project(tmp_path_factory.mktemp("python")).run("checks:\n" + steps, "--use-python", sys.executable)


@pytest.mark.portable
@pytest.mark.parametrize("index", range(len(CASES)))
def test_a_failure_outside_the_main_thread_or_an_exit_code_that_wraps_is_red(outcome, index):
    code, (status, text) = list(CASES.items())[index]
    step = outcome.report["steps"][index]
    assert step["status"] == status, (code, step)
    is_headline = "Error" in text and "ended with" not in text and status == "failed"
    assert text in (step["message"] if is_headline else f"{step['message']} {step.get('output')}"), (code, step)


def refusals(code, value):
    texts = tuple(code.split("@"))
    return list(KIND.check(Script(texts, (value,) * (len(texts) - 1)), {}, None))


@pytest.mark.parametrize(
    ("code", "value", "text"),
    [
        ("assert @", "false", "true even when"),
        ("assert '@'", "false", "true even when"),
        ("if not @: f()", "true", "true even when"),
        ("if a or @: f()", "0", "true even when"),
        ("x = 1 if @ else 2", "no", "true even when"),
        ("x = bool(@)", "false", "true even when"),
        ("load(shuffle=@)", "false", "an option takes"),
        ("if @: f()", Foreign("0"), "true even when"),
        ("assert all([a, @])", "false", "true even when"),
        ("a, b = 1, @\nc = b\nwhile c: f()", "false", "true even when"),
        ("x = @ or 'false'\nif x: f()", "false", "true even when"),
        ("config = {'strict': @}\nif config['strict']: f()", "false", "true even when"),
        ("def f(strict):\n  assert strict\nf(@)", "false", "line 2 of the code"),
        ("for flag in [@]:\n  assert flag", "false", "true even when"),
        ("pass\nstrict = @\nif strict: f()", "false", "line 3 of the code"),
        ("if @ == 3: f()", "3", "never equals"),
        ("if @ is True: f()", "true", "never equals"),
        ("if @ in (1, 2): f()", "3", "never equals"),
        ("assert len(a) != @", "", "never equals"),
        ("n = len(a)\nassert @ != n", "3", "never equals"),
        ("assert @ < @", "10", "used as a number"),
        ("assert 0 < a < @ < 1e3", "10", "used as a number"),
        ("size = @ * 1024", "3", "used as a number"),
    ],
)
def test_a_reference_that_is_used_as_a_number_or_a_truth_value_is_refused(code, value, text):
    [message] = refusals(code, value)
    assert text in message


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("assert int(@) == 3 and float(@) * 2 > 1", "3"),
        ("assert @ == 'true' or @ in ('a', 'b')", "false"),
        ("if @: f()", "/opt/rocm"),
        ("if @: f()", ""),
        ("if @: f()", Foreign("true")),
        ("x = @\nx = x == 'true'\nif x: f()", "false"),
        ("def f(mode):\n  assert mode == 'true'\nf(mode=@); '{a}'.format(a=@)", "false"),
        ("n = @\ndef f(n): return n * 2\nlist(map(f, [int(n)]))", "3"),
        ("n = None\nif a: n = @\nif n is None: f()", "3"),
        ("c = {'n': @}\nc = {k: int(v) for k, v in c.items()}\nassert c['n'] == 3", "3"),
        ("n = int(@ or 1)", "3"),
        ("n = @\nn = int(n)\nassert n == 3", "3"),
        ("assert torch.__version__ >= @", "2.10"),
        ("assert os.environ['N'] == @", "3"),
        ("print(@ * 20, 'n=' + @, @ % 3)", "-"),
        ("print('%s' % @, 'cuda:' + @, f'{a}@' * 2)", "3"),
        ("os.environ.update(VERBOSE=@); os.getenv('A', default=@)", "true"),
    ],
)
def test_one_that_is_used_as_text_is_not(code, value):
    assert refusals(code, value) == []


def test_a_librarys_own_failed_future_is_not_the_steps(project):
    library = "from concurrent.futures import *\nwith ThreadPoolExecutor() as pool: pool.submit(int, 'x')"
    project.write("site-packages/mirrors.py", library)
    project.write("own.py", library)
    outcome = project.run("""
        checks:
          - {id: library, python: import mirrors, env: {PYTHONPATH: site-packages}}
          - {id: own, python: import own}
        """)
    assert outcome.statuses == {"library": "passed", "own": "failed"}
