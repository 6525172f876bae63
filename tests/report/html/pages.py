from planrun.report.html.run_page import render_run
from planrun.results import ChildCase, Gpu, Hint, Status
from tests.analysis.merge.samples import report, step

HOSTILE = (
    "</pre></title></script><script>alert(1)</script><img src=x onerror=alert(2)>\"' onclick=alert(3) &lt; {{ 7*7 }}"
)


def write_page(run, folder):
    path = folder / "report.html"
    path.write_text(render_run(run, folder), encoding="utf-8")
    return path


def hostile_report(text=HOSTILE):
    """Has `text` wherever a report can hold text."""
    words = dict.fromkeys(("name", "kind", "file", "details", "command", "output", "log", "repeat", "phase"), text)
    red = step(
        text,
        "failed",
        text,
        **words,
        hints=[Hint(text, text, text, text, f"javascript:{text}"), Hint(text, text, text, source=f"https://{text}")],
        gpus=[text],
        outputs={text: text},
        metrics={text: 1.0},
        artifacts=[text, "javascript:alert(4)", "//elsewhere.invalid/x"],
        cases=[ChildCase(text, Status.FAILED, text, text)],
    )
    blocked = step(f"{text} 2", "blocked", text, blocked_by=text)
    quiet = step(f"{text} 3", name=text, output=text)
    texts = dict.fromkeys(("plan", "backend", "plan_file", "started", "problem", "partial"), text)
    run = report(text, red, blocked, quiet, versions={text: text, f"package.{text}": text}, **texts)
    run.host.gpus = [Gpu(0, text, text)]
    return run


def assert_nothing_injected(page):
    assert page.locator("img, [onclick], [onerror]").count() == 0
    assert page.locator("script").count() == 1
    addresses = page.eval_on_selector_all("a[href]", "links => links.map(link => link.getAttribute('href'))")
    assert all(address.startswith(("./", "#step-", "https://")) for address in addresses), addresses
