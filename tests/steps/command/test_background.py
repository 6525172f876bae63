import contextlib
import socket
import sys

import psutil
import pytest

from tests.support import eventually, need

pytestmark = pytest.mark.slow


@pytest.fixture
def port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def is_open(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("ready", ["port: PORT", "url: 'http://127.0.0.1:PORT/'", "stdout: Serving HTTP"])
def test_a_server_lives_until_the_steps_that_need_it_end(project, port, ready):
    plan = f"""
        checks:
          - id: server
            run: sleep 0.3; python -u -m http.server PORT --bind 127.0.0.1
            background: {{ready: {{{ready}}}}}
          - {{id: between, needs: server, run: "true"}}
          - id: client
            needs: between
            python: import socket; socket.create_connection(("127.0.0.1", PORT))
        teardown:
          - id: gone
            python: import socket; assert socket.socket().connect_ex(("127.0.0.1", PORT))
        """
    outcome = project.run(plan.replace("PORT", str(port)), "--use-python", sys.executable, "-j", "1")
    assert set(outcome.statuses.values()) == {"passed"}, outcome
    assert not is_open(port)


def test_a_server_that_dies_or_never_comes_up_is_red(project, port):
    outcome = project.run(f"""
        checks:
          - id: dies
            run: echo up on 77; until [ -e asked ]; do sleep 0.02; done; touch dead
            background: {{ready: {{stdout: 'up on \\d+'}}}}
            outputs: {{port: {{pattern: 'on (\\d+)'}}}}
          - id: client
            needs: dies
            run: test ${{{{ steps.dies.port }}}} = 77; touch asked; until [ -e dead ]; do sleep 0.02; done; sleep 1
          - {{id: late, needs: client, run: "true"}}
          - {{id: exits, run: "true", background: {{ready: {{port: {port}}}}}}}
          - {{id: mute, run: sleep 60, timeout: 0.3, background: {{ready: {{stdout: up}}}}}}
          - {{id: blocked, needs: mute, run: "true"}}
        """)
    assert list(outcome.statuses.values()) == ["failed", "passed", "blocked", "failed", "failed", "blocked"]
    assert "while it was still needed" in outcome.steps["dies"]["message"]
    assert "before it was ready" in outcome.steps["exits"]["message"]
    assert "without becoming ready (stdout up)" in outcome.steps["mute"]["message"]


def test_a_server_that_dies_as_declared_leaves_nothing_blocked_without_a_red_cause(project):
    outcome = project.run("""
        checks:
          - id: dies
            run: echo up; until [ -e asked ]; do sleep 0.02; done; touch dead
            background: {ready: {stdout: up}}
            xfail: crashes on the first request
          - {id: client, needs: dies, run: "touch asked; until [ -e dead ]; do sleep 0.02; done; sleep 1"}
          - {id: late, needs: client, run: "true"}
        """)
    assert outcome.statuses == {"dies": "xfailed", "client": "passed", "late": "skipped"}


def test_a_stranger_on_the_port_is_not_taken_for_the_server(project, port):
    with socket.create_server(("127.0.0.1", port)):
        outcome = project.run(f"checks: [{{id: a, run: sleep 60, background: {{ready: {{port: {port}}}}}}}]")
    assert (outcome.statuses["a"], outcome.steps["a"]["message"]) == (
        "error",
        f"something already answers on the port {port}",
    )


def free_ports(count):
    """Give ports that are free on both loopback addresses."""
    need(socket.has_dualstack_ipv6(), "IPv6")
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(socket.AF_INET6)) for _ in range(count)]
        for free in sockets:
            free.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            free.bind(("::", 0))
        return [free.getsockname()[1] for free in sockets]


def processes_in(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


def test_servers_on_ipv6_alone_or_detached_are_usable_and_are_stopped(project):
    project.fresh = True  # or idle supervisors stay in its folder
    six, daemon, job, announced = free_ports(4)
    serve = f"{sys.executable} -u -m http.server --bind"
    outcome = project.run(f"""
        checks:
          - {{id: six, run: "{serve} ::1 {six}", background: {{ready: {{port: {six}}}}}}}
          - id: daemon
            run: setsid -f {serve} 127.0.0.1 {daemon} >/dev/null 2>&1
            background: {{ready: {{port: {daemon}}}}}
          - id: job
            run: {serve} 127.0.0.1 {job} & until [ -e asked ]; do sleep 0.02; done
            background: {{ready: {{url: "http://127.0.0.1:{job}/"}}}}
          - {{id: announced, run: "{serve} 127.0.0.1 {announced} &", background: {{ready: {{stdout: Serving}}}}}}
          - id: client
            needs: [six, daemon, job, announced]
            python: |
              import socket, time
              open("asked", "w").close()
              time.sleep(0.5)
              socket.create_connection(("::1", {six}))
              for port in {daemon}, {job}, {announced}:
                  socket.create_connection(("127.0.0.1", port))
        """)
    assert set(outcome.statuses.values()) == {"passed"}, outcome
    assert processes_in(project.folder) == []


def test_a_detached_server_that_dies_is_red_whatever_else_lives_on(project):
    project.fresh = True  # or idle supervisors stay in its folder
    project.write(
        "server.py",
        """
        import os, socket, sys, time
        server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
        print("up", flush=True)
        while not os.path.exists("asked"):
            time.sleep(0.02)
        server.close()
        open(f"dead-{sys.argv[1]}", "w").close()
        os._exit(int(sys.argv[2]))
        """,
    )
    ports = free_ports(5)
    cases = {
        "alone": ("SERVER 0 &", "port: PORT", "exited with code 0"),
        "fails": ("sleep 60 & SERVER 3 &", "stdout: up", "exited with code 3"),
        "port": ("sleep 60 & SERVER 0 &", "port: PORT", "closed the port"),
        "foreground": ("sleep 60 & SERVER 0", "port: PORT", "closed the port"),
        "no-port": ("sleep 60 & SERVER 0", "stdout: up", "exited with code 0"),
    }
    plan = "checks:\n"
    for port, (name, (script, ready, _)) in zip(ports, cases.items(), strict=True):
        step = f"  - {{id: {name}, run: '{script}', background: {{ready: {{{ready}}}}}}}\n"
        plan += step.replace("SERVER", f"{sys.executable} server.py PORT").replace("PORT", str(port))
    waits = "; ".join(f"until [ -e dead-{port} ]; do sleep 0.02; done" for port in ports)
    outcome = project.run(plan + f"  - {{needs: [{', '.join(cases)}], run: 'touch asked; {waits}; sleep 1'}}")
    assert outcome.red == list(cases), outcome
    for name, (_, _, fate) in cases.items():
        assert fate in outcome.steps[name]["message"] and "still needed" in outcome.steps[name]["message"]
    assert processes_in(project.folder) == []


def test_a_detached_server_dies_with_the_runner(project):
    project.write(
        "plan.yaml",
        """
        checks:
          - {id: server, run: setsid -f sleep 300; echo up, background: {ready: {stdout: up}}}
          - {needs: server, run: touch asked; sleep 300}
        """,
    )
    process = project.start("run", "plan.yaml", "--out", "out", "--backend", "cpu")
    eventually((project.folder / "asked").exists)
    process.kill()
    process.communicate()
    assert eventually(lambda: not processes_in(project.folder))
