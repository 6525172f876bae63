"""The page of a merge, in Chromium."""

import pytest

from planrun.analysis.merge.causes import analyse
from planrun.analysis.merge.merged import merge_reports
from planrun.analysis.merge.page import render_merged
from planrun.cli import main
from tests.analysis.merge.samples import KFD, report, save, shard, step
from tests.report.html.pages import HOSTILE, assert_nothing_injected, hostile_report


def render(reports):
    merged = merge_reports(reports)
    return render_merged(merged, analyse(merged))


def write(reports, folder):
    (folder / "report.html").write_text(render(reports), encoding="utf-8")
    return folder / "report.html"


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rack")
    for number in range(1, 12):
        broken = number in (3, 10)
        access = step("access", "failed", "denied", hints=[KFD]) if broken else step("access")
        bandwidth = step("bandwidth", metrics={"gbps": 50 if number == 7 else 100})
        steps = [*(["early"] if number != 10 else []), "a[n=1]", step("a[n=2]", output=f"from n{number}"), bandwidth]
        versions = {"driver.amdgpu": "6.8" if broken else "6.10"}
        save(folder / "in" / f"{number:02}", report(f"n{number}", *steps, access, versions=versions))
    assert main(["merge", str(folder / "in"), str(folder / "lost"), "--out", str(folder / "out")]) == 1
    return folder / "out" / "report.html"


def point_at(page, host, check):
    page.locator("#grid").scroll_into_view_if_needed()
    column = page.locator(f"thead th:has(span:text-is('{check}'))").bounding_box()
    row = page.locator(f"tr:has(a:text-is('{host}')) th").bounding_box()
    return column["x"] + column["width"] / 2, row["y"] + row["height"] / 2


def test_causes_and_what_sets_their_hosts_apart(visit, rack):
    page = visit(rack)
    assert page.title() == "Failed: linux: 3 of 12 hosts failed"
    first, second = page.locator(".cause").all_inner_texts()
    for fact in ("2 hosts", "n3, n10", "6.8 (2)", "6.10 (9)", KFD.remedy):
        assert fact in first
    assert "cannot read" in second
    assert page.locator("#outliers td").all_inner_texts() == ["n7", "bandwidth", "gbps", "50", "100", "-50%"]


def test_cells_lie_under_their_checks_and_lead_to_their_logs(visit, rack):
    page = visit(rack)
    assert page.locator("tbody .label a").all_text_contents()[:5] == ["lost", "n3", "n10", "n1", "n2"]
    for host, check, status in [("n10", "access", "failed"), ("n10", "early", ""), ("n2", "access", "passed")]:
        cell = "([x, y]) => document.elementFromPoint(x, y).closest('td').className"
        assert page.evaluate(cell, point_at(page, host, check)) == status
    with page.expect_navigation():
        page.mouse.click(*point_at(page, "n2", "a[n=2]"))
    assert page.inner_text(".row[open] .log") == "from n2"


def test_hostile_text_stays_text(visit, tmp_path):
    peers = [report(f"n{n}", step(HOSTILE, metrics={HOSTILE: 9}), plan=HOSTILE, gpu=HOSTILE) for n in range(3)]
    page = visit(write([hostile_report(), *peers, shard(HOSTILE, 1, 2, "x", plan=f"2{HOSTILE}")], tmp_path))
    assert_nothing_injected(page)
    assert page.locator(".differences").count() == page.locator("#outliers").count() == 1
    assert HOSTILE in page.locator("thead span").all_text_contents()


def test_1000_hosts_by_50_checks_can_be_searched(visit, tmp_path):
    def steps(host):
        return (step(f"c{check}", "failed" if (host, check) == (777, 31) else "passed") for check in range(50))

    page = visit(write([report(f"n{host}", *steps(host)) for host in range(1000)], tmp_path))
    assert page.inner_text("tbody .label a") == "n777"
    page.fill("input", "n999")
    assert page.locator("tbody tr:visible .label a").all_inner_texts() == ["n999"]


def test_the_page_grows_with_the_results_even_if_no_two_runs_share_a_check_or_a_cause():
    def size(count):
        steps = ([f"ok{index}", step(f"bad{index}", "failed", "wrong")] for index in range(count))
        return len(render([shard(f"n{index}", index, count, *own) for index, own in enumerate(steps, 1)]))

    assert size(1000) < 11 * size(100)
