"""Floods of output, and secrets in it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.host.output import as_text
from planrun.host.redaction import PieceStream, Redactor
from tests.support import eventually


@pytest.mark.slow
def test_half_a_gigabyte_takes_bounded_memory_and_disk_and_is_all_searched(project):
    project.fresh = True  # its peak of memory is measured
    outcome = project.run(
        """
        checks:
          - id: flood
            run: |
              lines() { (yes "$(printf %0999d 0)" || true) | head -c 256M; }
              echo first; lines; echo; echo needle; head -c 256M /dev/zero; echo; echo last
            expect: {stdout: {contains: [first, last], not_contains: needle}}
        teardown:
          - id: memory
            run: read -r _ _ _ runner _ < /proc/$PPID/stat; grep VmHWM /proc/$runner/status
        """,
    )
    assert outcome.steps["flood"]["message"] == "stdout contains 'needle': needle"
    assert "details" not in outcome.steps["flood"]
    log = outcome.log("flood")
    assert "\nfirst\n" in log[:1000] and "planrun left out 532," in log and "\nlast\n" in log[-200:]
    assert sum(file.stat().st_size for file in outcome.out.rglob("*") if file.is_file()) < 10 << 20
    assert int(outcome.steps["memory"]["output"].split()[1]) < 200 << 10


def test_the_end_of_a_flood_is_on_disk_while_the_step_hangs(project):
    project.write("plan.yaml", "checks: [{id: a, run: 'seq 1000000; sleep 300'}]")
    process, log = (
        project.start("run", "plan.yaml", "--out", "out", "--backend", "cpu"),
        project.folder / "out/logs/a.log",
    )
    try:
        assert eventually(lambda: log.exists() and log.read_bytes().endswith(b"\n999999\n1000000\n"))
    finally:
        process.kill()
        process.communicate()


def test_secrets_are_in_no_output(project):
    outcome = project.run(
        """
        secrets: [TOKEN, KEY, LATE, password]
        vars: {password: hunter2-of-vars}
        checks:
          - id: split
            run: printf %s "${TOKEN:0:5}"; sleep 0.2; echo "${TOKEN:5}"; echo "$KEY" >&2; false
            hint: ask about ${{ env.TOKEN }}
          - id: kept
            run: [echo, "t=${{ env.TOKEN }}", "${{ vars.password }}", "https://me:url-password@example.invalid/simple"]
            outputs: {t: {pattern: 't=(\\S+)'}}
          - id: used
            needs: kept
            run: test ${{ steps.kept.t }} = "$TOKEN"; echo "$LATE"
            env: {LATE: set-by-the-plan}
            expect: {stdout: {not_contains: set-by}}
        """,
        env={"TOKEN": "hf_it's-s3cret", "KEY": "first-line-of-key\nsecond-line-of-key", "GITHUB_ACTIONS": "true"},
    )
    assert outcome.statuses == {"split": "failed", "kept": "passed", "used": "failed"}
    assert outcome.steps["used"]["message"] == "stdout contains 'set-by': ***"
    assert outcome.steps["kept"]["output"] == "t=*** *** https://***@example.invalid/simple"
    written = outcome.text + "".join(file.read_text() for file in outcome.out.rglob("*") if file.is_file())
    for secret in ("s3cret", "hf_it", "line-of-key", "hunter2", "url-password", "set-by-the-plan"):
        assert secret not in written


PIECES = [b"s3cret", b"s3cret-longer", b"https://u:pw@host", b"\n", b" ", b"s3", b"x" * 3000, b"\xff"]


@given(pieces=st.lists(st.sampled_from(PIECES), max_size=30), sizes=st.lists(st.integers(1, 5000), min_size=1))
def test_a_stream_is_masked_the_same_however_it_is_cut(pieces, sizes):
    redactor, received = Redactor(), []
    redactor.add("s3cret")
    redactor.add("s3cret-longer")
    data = rest = b" ".join(pieces) + b"\n"
    stream = PieceStream(redactor, lambda piece: received.append(redactor.data(piece)))
    while rest:
        sizes = [*sizes[1:], max(sizes[0], len(rest) // 200)]
        stream.write(rest[: sizes[-1]])
        rest = rest[sizes[-1] :]
    assert b"".join(received) == redactor.data(data)
    assert not re.search(b"s3cret|longer|u:pw", b"".join(received))


def test_a_byte_that_is_not_utf_8_is_replaced():
    assert as_text(b"caf\xe9 \xc3\xa9\r\n") == "caf\ufffd é\n"


@pytest.mark.portable
@given(st.binary())
def test_any_bytes_become_text_with_the_same_lines(data):
    assert as_text(data).encode("utf-8").count(b"\n") == data.count(b"\n")


@pytest.mark.slow
def test_what_is_kept_of_a_flood_is_redacted(project):
    plan = "checks: [{id: a, run: 'yes -- $HF_TOKEN --password leak2 | head -n 1000000 || echo end $HF_TOKEN; false'}]"
    outcome = project.run(plan, env={"HF_TOKEN": "leak1"})
    assert "left out" in outcome.log("a") and "leak1" not in outcome.log("a") and "leak2" not in outcome.log("a")
    assert outcome.steps["a"]["output"].endswith("*** --password ***\nend ***")
