"""Every case is installed by uv and by pip, which must agree. One run holds them all, each with packages of its own."""

import json
import os
import shutil
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest
from virtualenv.seed.wheels.embed import BUNDLE_FOLDER

from tests.packages.quick_pip import PIP_SERVER
from tests.packages.servers import private_authority, serve
from tests.packages.wheels import Index, installed, project_without_pip_config, wheel
from tests.support import need

pytestmark = pytest.mark.slow
INSTALLERS = ("uv", "pip")


class Case(NamedTuple):
    """NAME stands for the case's package. `on` says which versions of it each source has."""

    on: dict
    expected: str  # the version that is installed, or words of the failure
    step: dict = {}  # noqa: RUF012
    env: dict = {}  # noqa: RUF012
    file: str = ""  # the content of FILE
    by_uv: bool = True  # whether uv has the last word where it may


FROM_FILE = {"packages": "", "requirements": "FILE"}
INSTALLS = {
    "users-index": Case({"main": ["1.0", "2.0", "3.0a1"]}, "2.0"),
    "pre": Case({"main": ["2.0", "3.0a1"]}, "3.0a1", {"pre": True}),
    "highest-on-main": Case({"main": ["2.0"], "extra": ["1.0"]}, "2.0", env={"PIP_EXTRA_INDEX_URL": "{extra}"}),
    "highest-on-extra": Case({"main": ["1.0"], "extra": ["2.0"]}, "2.0", env={"PIP_EXTRA_INDEX_URL": "{extra}"}),
    "local-build-in-links": Case(
        {"main": ["2.13.0", "2.14.0"], "links": ["2.13.0+cpu"]},
        "2.13.0+cpu",
        {"packages": ["NAME==2.13.0"]},
        {"PIP_FIND_LINKS": "{links_url}"},
    ),
    "missing-links": Case({"main": ["1.0"]}, "1.0", env={"PIP_FIND_LINKS": "{root}/no-such-folder"}, by_uv=False),
    "extra-is-down": Case(
        {"main": ["1.0"]}, "1.0", env={"PIP_EXTRA_INDEX_URL": "http://{closed}/x", "PIP_RETRIES": "0"}, by_uv=False
    ),
    "index-in-file": Case(
        {"main": ["1.0"], "vendor": ["1.0+rocm"]}, "1.0+rocm", FROM_FILE, file="--index-url {vendor}\nNAME", by_uv=False
    ),
    "index-in-nested-file": Case(
        {"main": ["1.0"], "vendor": ["1.0+rocm"]},
        "1.0+rocm",
        {**FROM_FILE, "index_url": "{main}"},
        file="-r vendor.txt\nNAME",
        by_uv=False,
    ),
    "index-in-constraints": Case(
        {"main": ["2.0"], "vendor": ["1.0"]}, "1.0", {"constraints": "FILE"}, file="-i{vendor}", by_uv=False
    ),
    "range-names-a-pre-release": Case({"main": ["1.0", "2.0a1"]}, "2.0a1", {"packages": "NAME>=0.5a1"}, by_uv=False),
    "range-in-file": Case({"main": ["1.0", "2.0a1"]}, "2.0a1", FROM_FILE, file="NAME>=0.5.dev0", by_uv=False),
    "range-with-pre": Case({"main": ["1.0", "2.0a1"]}, "2.0a1", {"packages": "NAME>=0.5a1", "pre": True}),
    "pinned-pre-release": Case({"main": ["1.0", "2.0a1", "3.0a1"]}, "2.0a1", {"packages": "NAME==2.0a1"}),
    "timeout-with-a-fraction": Case({"main": ["1.0"]}, "1.0", env={"PIP_TIMEOUT": "7.5"}, by_uv=False),
    "keyring": Case(
        {"main": ["1.0"]},
        "1.0",
        env={"PIP_INDEX_URL": "http://ci@{locked}/main", "PIP_KEYRING_PROVIDER": "subprocess", "PATH": "{path}"},
        by_uv=False,
    ),
    "plans-and-users-links": Case(
        {"links": ["2.0"]},
        "2.0",
        {"find_links": "main", "extra_index_url": "{vendor}"},
        {"PIP_FIND_LINKS": "{links_url}"},
    ),
    "plans-and-users-extra": Case(
        {"extra": ["2.0"], "vendor": ["1.0"]},
        "2.0",
        {"extra_index_url": "{vendor}"},
        {"PIP_EXTRA_INDEX_URL": "{extra}"},
    ),
    "config-file": Case(
        {"main": ["1.0"], "extra": ["2.0"]},
        "2.0",
        env={"PIP_CONFIG_FILE": "FILE"},
        file="[install]\nextra-index-url =\n  {extra}\n",
    ),
    "users-constraint": Case(
        {"main": ["1.0", "2.0"]}, "1.0", env={"PIP_CONSTRAINT": "FILE"}, file="NAME<2", by_uv=False
    ),
    "plans-constraint": Case({"main": ["1.0", "2.0"]}, "1.0", {"constraints": "FILE"}, file="NAME<2"),
    "requirements": Case(
        {"main": ["1.0", "2.0"]}, "1.0", {"packages": "", "requirements": "FILE"}, file="NAME<2 # old"
    ),
    "no-index": Case(
        {"main": ["2.0"], "vendor": ["3.0"], "links": ["1.0"]},
        "1.0",
        {"index_url": "{vendor}"},
        {"PIP_NO_INDEX": "yes", "PIP_FIND_LINKS": "{links_url}"},
    ),
    "placeholders-lose": Case(
        {"vendor": ["7.13.0a20260508"], "main": ["0.1.0"], "extra": ["0.1.0"], "links": ["0.1.0"]},
        "7.13.0a20260508",
        {"index_url": "{vendor}"},
        {"PIP_CONFIG_FILE": "FILE", "PIP_FIND_LINKS": "{links_url}", "UV_INDEX": "{extra}"},
        "[global]\nextra-index-url = {extra}\n",
    ),
    "default-yields": Case({"main": ["1.0"], "vendor": ["2.0"]}, "1.0", {"default_index_url": "{vendor}"}),
    "default-index": Case({"vendor": ["2.0"]}, "2.0", {"default_index_url": "{vendor}"}, {"PIP_INDEX_URL": ""}),
    "empty-is-unset": Case(
        {"main": ["1.0"]}, "1.0", {"packages": ["", "NAME"], "index_url": "", "find_links": "", "requirements": ""}
    ),
    "stays-in-the-venv": Case(
        {"main": ["1.0"]}, "1.0", env={"PIP_TARGET": "{root}/elsewhere", "PIP_USER": "1", "PIP_DRY_RUN": "1"}
    ),
    "password": Case({"main": ["1.0"]}, "1.0", env={"PIP_INDEX_URL": "http://ci:hunter2@{locked}/main"}),
    "certificate": Case({"main": ["1.0"]}, "1.0", env={"PIP_INDEX_URL": "https://{tls}/main", "PIP_CERT": "{ca}"}),
    "trusted-host": Case(
        {"main": ["1.0"]}, "1.0", env={"PIP_INDEX_URL": "https://{tls}/main", "PIP_TRUSTED_HOST": "{tls}"}
    ),
    "proxy": Case(
        {"main": ["1.0"]},
        "1.0",
        env={"PIP_INDEX_URL": "http://{closed}/main", "PIP_PROXY": "http://{proxy}"},  # in spite of no_proxy
        by_uv=False,
    ),
}
FAILURES = {
    "no-such-version": Case({"main": ["1.0"]}, "NAME==9", {"packages": ["NAME==9"]}),
    "only-elsewhere": Case({"main": ["1.0"]}, "NAME", {"index_url": "{vendor}"}),
    "only-on-pypi": Case(
        {}, "iniconfig", {"packages": "iniconfig", "default_index_url": "{vendor}"}, {"PIP_INDEX_URL": ""}
    ),
    "conflict": Case(
        {"main": ["1.0", "2.0"]}, "NAME<2", {"packages": "NAME==2.0", "constraints": "FILE"}, file="NAME<2"
    ),
    "unknown-extra": Case(
        {"main": ["1.0"]},
        "NAME 1.0 does not provide the extra 'device-gfx9999'",
        {"packages": ["NAME[device-gfx9999]"]},
        {"PIP_QUIET": "3"},
    ),
    "unreachable": Case({}, "Connection refused", env={"PIP_INDEX_URL": "http://{closed}/main", "PIP_RETRIES": "1"}),
    "untrusted": Case(
        {"main": ["1.0"]}, "certificate verify failed", env={"PIP_INDEX_URL": "https://{tls}/main", "PIP_RETRIES": "0"}
    ),
    "no-login": Case({"main": ["1.0"]}, "NAME", env={"PIP_INDEX_URL": "http://{locked}/main"}),
    "build-fails": Case({}, "RuntimeError: no compiler here", {"packages": "./broken"}),
}
# pip's protocol for the program, before and after it asked for JSON.
KEYRING = """#!/bin/sh
case "$*" in *json*) echo '{"username": "ci", "password": "hunter2"}' ;; *) echo hunter2 ;; esac
"""
LARGE = {"large.bin": os.urandom(1 << 20).hex()}


def other_steps(world):
    """Cases that take more than one package or step."""
    main, root = world["indexes"]["main"], world["root"]
    for tool in INSTALLERS:
        main.add(f"top-{tool}", "1.0", "2.0", requires=[f"base-{tool}"], extras=["Known_Extra"])
        main.add(f"base-{tool}", "1.0", "2.0")
        main.add(f"needy-{tool}", "1.0", requires=[f"plain-{tool}[gone]"])
        main.add(f"plain-{tool}", "1.0")
        main.add(f"pins-nightly-{tool}", "1.0", requires=[f"nightly-{tool}==2.0a1"])
        main.add(f"nightly-{tool}", "1.0", "2.0a1")
        main.add(f"admits-nightly-{tool}", "1.0", requires=[f"admitted-{tool}>=0.5a1"], files=LARGE)
        main.add(f"admitted-{tool}", "1.0", "2.0a1")
        main.add(f"needs-capped-{tool}", "1.0", requires=[f"capped-{tool}"])
        main.add(f"capped-{tool}", "1.0")
        main.add(f"capped-{tool}", "2.0", python=">=3,<3.9")
        main.add(f"only-capped-{tool}", "1.0", python="<3.9")
        main.add(f"old-metadata-{tool}", "1.0", requires=[f"plain-{tool} (>=0.1-foo)"])
        steps = {
            "old": {"packages": [f"top-{tool}==1.0", f"base-{tool}==1.0"]},
            "kept": {"packages": f"top-{tool}"},
            "upgrade": {"packages": f"top-{tool}", "upgrade": True},
            "extra-of-installed": {"packages": f"top-{tool}[typo]"},
        }
        needs = []
        for name, step in steps.items():
            yield {"id": f"{name}-{tool}", "needs": needs, "pip": {**step, "installer": tool}}
            needs = [f"{name}-{tool}"]
        for name in ("needy", "pins-nightly", "needs-capped", "only-capped", "old-metadata"):
            yield {"id": f"{name}-{tool}", "pip": {"packages": f"{name}-{tool}", "installer": tool}}
        main.add(f"tie-{tool}", "1.0")
        wheel(root / "ties", f"tie-{tool}", "1.0", files={f"tie-{tool}-from-links": ""})
        tied = {"packages": f"tie-{tool}", "find_links": "ties", "index_url": f"{world['server'].url}/main"}
        yield {"id": f"tie-{tool}", "pip": {**tied, "installer": tool}}
        served = {"packages": f"admits-nightly-{tool}", "index_url": f"{world['server'].url}/main", "installer": tool}
        yield {"id": f"admits-nightly-{tool}", "pip": served}
    yield from costly_failures(world)
    main.add("fallback", "1.0")
    main.add("fallback-late", "1.0")
    (root / "options.txt").write_text("--prefer-binary\nfallback-late\n")
    yield {"id": "setting-for-pip", "env": {"PIP_PREFER_BINARY": "1"}, "pip": {"packages": "fallback"}}
    yield {"id": "option-for-pip", "pip": {"requirements": "options.txt"}}
    yield {"id": "nothing", "pip": {"packages": ["", " "]}}
    yield {"id": "no-file", "pip": {"requirements": "nowhere.txt"}}
    yield {"id": "option", "pip": {"packages": "${{ env.FROM_OUTSIDE }}"}}


def costly_failures(world):
    main, served = world["indexes"]["main"], f"{world['server'].url}/main"
    main.add("corrupt", "1.0", files=LARGE)
    page = main.folder / "corrupt" / "index.html"
    page.write_text(page.read_text().replace('.whl"', f'.whl#sha256={"0" * 64}"'))
    main.add("clashed", "1.0", "2.0")
    main.add("clashes", *(f"{number}.0" for number in range(1, 10)), requires=["clashed==1.0"])
    world["server"].stalls_pip_at.append("clashes-1.0-py3-none-any.whl")  # so that it cannot finish unless stopped
    yield {"id": "corrupt", "pip": {"packages": "corrupt", "index_url": served}}
    yield {"id": "clashes", "pip": {"packages": ["clashes", "clashed==2.0"], "index_url": served}}


def step_for(name, case, tool, world):
    package, root = f"{name}-{tool}", world["root"]
    for source, versions in case.on.items():
        if source == "links":
            for version in versions:
                wheel(root / "wheel house", package, version)
        else:
            world["indexes"][source].add(package, *versions)

    def filled(value):
        if isinstance(value, str):
            return value.format(**world).replace("NAME", package).replace("FILE", f"{package}.txt")
        return [filled(item) for item in value] if isinstance(value, list) else value

    (root / f"{package}.txt").write_text(filled(case.file))
    step = {"packages": "NAME", "installer": tool, **case.step}
    return {
        "id": package,
        "env": {key: filled(value) for key, value in case.env.items()},
        "pip": {key: filled(value) for key, value in step.items()},
    }


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need(shutil.which("openssl"), "openssl")
    root = tmp_path_factory.mktemp("pip")
    project = project_without_pip_config(root)
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        project.env.pop(name, None)  # pip lets them override its own `cert`
    project.write("broken/pyproject.toml", "[build-system]\nrequires=[]\nbuild-backend='b'\nbackend-path=['.']")
    project.write("broken/b.py", "def get_requires_for_build_wheel(*_): raise RuntimeError('no compiler here')")
    indexes = {name: Index(root / name) for name in ("main", "extra", "vendor")}
    project.write("vendor.txt", f"--index-url={indexes['vendor'].url}")
    project.write("bin/keyring", KEYRING, executable=True)
    authority, certificate = private_authority(root)
    with ExitStack() as stack:
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        world = {
            **{name: index.url for name, index in indexes.items()},
            "indexes": indexes,
            "root": root,
            "links_url": (root / "wheel house").as_uri(),
            "ca": authority,
            "closed": f"127.0.0.1:{closed.getsockname()[1]}",
            "locked": stack.enter_context(serve(root, login="ci:hunter2")).address,
            "tls": stack.enter_context(serve(root, certificate=certificate)).address,
            "server": stack.enter_context(serve(root)),
            "path": f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "proxy": stack.enter_context(serve(root)).address,
        }
        cases = {**INSTALLS, **FAILURES}
        keyring = cases.pop("keyring")
        checks = [step_for(name, case, tool, world) for name, case in cases.items() for tool in INSTALLERS]
        checks += other_steps(world)
        # Debian 12's pip has no `keyring-provider`. This comes last, so that the rest meet the venv's own pip.
        checks.append({"id": "newer-pip", "pip": {"packages": "pip>=23.1", "find_links": str(BUNDLE_FOLDER)}})
        checks += [step_for("keyring", keyring, tool, world) for tool in INSTALLERS]
        plan = {"setup": [{"id": "venv", "venv": {}}, PIP_SERVER], "checks": checks}
        env = {"PIP_INDEX_URL": world["main"], "FROM_OUTSIDE": "--target=elsewhere"}
        outcome = project.run(json.dumps(plan, indent=1), "-j", "1", env=env)
    outcome.venv = Path(outcome.steps["venv"]["outputs"]["path"])
    outcome.installed = installed(outcome.venv)
    return outcome


@pytest.mark.parametrize("tool", INSTALLERS)
@pytest.mark.parametrize("name", INSTALLS)
def test_installs(outcome, name, tool):
    step = outcome.steps[f"{name}-{tool}"]
    assert (step["status"], step["outputs"]["installer"]) == ("passed", tool if INSTALLS[name].by_uv else "pip"), step
    assert outcome.installed[step["id"]] == INSTALLS[name].expected
    assert step["message"] == f"{step['id']} {INSTALLS[name].expected}"


@pytest.mark.parametrize("tool", INSTALLERS)
@pytest.mark.parametrize("name", FAILURES)
def test_fails_with_the_cause(outcome, name, tool):
    step = outcome.steps[f"{name}-{tool}"]
    assert step["status"] == "failed"
    assert FAILURES[name].expected.replace("NAME", step["id"]) in step["message"]


@pytest.mark.parametrize("tool", INSTALLERS)
def test_upgrade_takes_the_named_package_and_leaves_its_dependencies(outcome, tool):
    assert outcome.steps[f"kept-{tool}"]["message"] == f"top-{tool} 1.0: already installed"
    assert outcome.steps[f"upgrade-{tool}"]["message"] == f"top-{tool} 2.0 (was 1.0)"
    assert outcome.installed[f"base-{tool}"] == "1.0"


@pytest.mark.parametrize("tool", INSTALLERS)
def test_a_missing_extra_fails_wherever_it_is_asked_for(outcome, tool):
    for name, message in (("extra-of-installed", "top-{} 2.0 {} 'typo'"), ("needy", "plain-{} 1.0 {} 'gone'")):
        step = outcome.steps[f"{name}-{tool}"]
        assert (step["status"], step["message"]) == ("failed", message.format(tool, "does not provide the extra"))


@pytest.mark.parametrize("tool", INSTALLERS)
def test_a_dependency_may_pin_a_nightly(outcome, tool):
    assert outcome.installed[f"nightly-{tool}"] == "2.0a1"


@pytest.mark.parametrize("tool", INSTALLERS)
def test_a_dependencys_range_may_admit_a_nightly(outcome, tool):
    assert outcome.installed[f"admitted-{tool}"] == "2.0a1"


def test_pip_keeps_what_it_does_not_dispute(outcome):
    assert "already satisfied: admits-nightly-uv" in outcome.log("admits-nightly-uv")


def test_of_one_version_in_links_and_on_the_index_each_installer_takes_another(outcome):
    """The one known difference, which the manual states."""
    marks = {tool: list(outcome.venv.rglob(f"tie-{tool}-from-links")) for tool in INSTALLERS}
    assert (len(marks["uv"]), len(marks["pip"])) == (1, 0)


@pytest.mark.parametrize("tool", INSTALLERS)
def test_an_upper_bound_on_python_holds(outcome, tool):
    assert outcome.installed[f"capped-{tool}"] == "1.0"
    assert "requires a different Python" in outcome.steps[f"only-capped-{tool}"]["message"]
    assert f"only-capped-{tool}" not in outcome.installed


def test_what_only_uv_refuses_is_for_pip_to_judge(outcome):
    assert "using pip: uv failed" in outcome.log("old-metadata-uv")
    assert outcome.statuses["old-metadata-uv"] == outcome.statuses["old-metadata-pip"]  # pip refuses it from 24.1 on


def test_a_large_download_that_failed_is_not_repeated(outcome):
    assert "mismatch" in outcome.steps["corrupt"]["message"].lower()
    assert "using pip" not in outcome.log("corrupt")


def test_pip_does_not_download_every_version_to_confirm_a_conflict(outcome):
    assert outcome.steps["clashes"]["message"].startswith("uv: Because")
    assert "clashed==2.0" in outcome.steps["clashes"]["message"]
    assert "pip was stopped" in outcome.log("clashes")


def test_an_index_that_wants_a_login_is_explained(outcome):
    assert [hint["id"] for hint in outcome.steps["no-login-uv"]["hints"]] == ["index-wants-a-login"]


@pytest.mark.parametrize("name", ["setting-for-pip", "option-for-pip"])
def test_pip_takes_over_where_uv_would_ignore_something(outcome, name):
    assert (outcome.statuses[name], outcome.steps[name]["outputs"]["installer"]) == ("passed", "pip")
    assert "prefer-binary" in outcome.log(name).split("using pip: ")[1].splitlines()[0]


def test_bad_requests(outcome):
    assert outcome.statuses["nothing"] == "skipped"
    assert outcome.statuses["no-file"] == outcome.statuses["option"] == "error"
    assert outcome.steps["no-file"]["message"].endswith("nowhere.txt does not exist")
    assert "is an option, not a package" in outcome.steps["option"]["message"]
    assert not (outcome.out.parent / "elsewhere").exists()


def test_the_users_password_is_in_no_command_and_no_file(outcome):
    assert "@" not in outcome.steps["password-uv"]["command"] + outcome.steps["password-pip"]["command"]
    assert not [path for path in outcome.out.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
