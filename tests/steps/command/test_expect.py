"""An expectation that an earlier run's file or any output would meet is red."""

import json
import os

FILES = {
    "stale": ("true", "model.pt", False),
    "stale-glob": ("touch new.txt", "*.pt", False),
    "stale-folder": ("mkdir -p build", "build", False),
    "from-the-future": ("true", "future.pt", False),
    "the-runs-own": ("echo printed", "../**/report.json", False),
    "meant-to-be-there": ("true", {"path": "model.pt", "fresh": False}, True),
    "same-bytes": ("echo old > model.pt", "model.pt", True),
    "old-mtime": ("cp -p future.pt model.pt; touch -d 2001-01-01 model.pt", "model.pt", True),
    "unpacked": ("tar cf a.tar build; tar xf a.tar", "build/lib.so", True),
    "one-of-a-glob": ("touch new.pt", "*.pt", True),
    "within-a-folder": ("echo new > build/lib.so", "build", True),
    "linked": ("ln -s model.pt best.pt", "best.pt", True),
    "through-loops": ("ln -s . a; ln -s . b; touch build/new.bin", "**/*.bin", True),
    "by-an-earlier-step": ("true", "../earlier.pt", True),
}
MATCHES = [
    ("^$", "", "passed"),
    (r"^\s*$", "\n", "passed"),
    ("^(ok)?$", "ok\n", "passed"),
    (r"\A\Z", "", "passed"),
    (r"\A(?![\s\S]*error)", "fine\n", "passed"),
    ("^(?=.*a)(?=.*b)", "ba\n", "passed"),
    (".+", "x\n", "passed"),
    ("^$", "falling back\n", "failed"),
    ("^$", "a\n\nb\n", "failed"),
    (r"^\s*$", "a\n \n", "failed"),
    (r"^\d*$", "none\n", "failed"),
    (r"\A(?![\s\S]*error)", "an error\n", "failed"),
    *((pattern, "ok\n", "error") for pattern in (".*", "^", r"\d*", "ok|", "(ok)?", "^(?!.*error)", r"(?s)\A.*\Z")),
]


def test_a_file_must_come_from_this_run(project):
    steps = []
    for name, (script, files, _) in FILES.items():
        for file in ("model.pt", "future.pt", "build/lib.so"):
            project.write(f"{name}/{file}", "old\n")
        os.utime(project.folder / name / "future.pt", (4e9, 4e9))
        steps.append({"id": name, "cwd": name, "run": script, "expect": {"files": files}})
    outcome = project.run(json.dumps({"setup": [{"id": "earlier", "run": "touch earlier.pt"}], "checks": steps}))
    assert {name: outcome.statuses[name] == "passed" for name in FILES} == {name: c[2] for name, c in FILES.items()}
    assert "write `{path: 'model.pt', fresh: false}`" in outcome.steps["stale"]["message"]


def test_a_pattern_must_ask_for_something(project):
    steps = [
        {"id": f"m{n}", "run": ["printf", "%s", text], "expect": {"stdout": {"matches": pattern}}}
        for n, (pattern, text, _) in enumerate(MATCHES)
    ]
    steps.append({"id": "output", "run": "echo hello", "outputs": {"said": {"pattern": "(.*)"}}})
    steps.append({"id": "range", "probe": {"tool": "bash", "version": "${{ env.NOT_SET_ANYWHERE }}"}})
    outcome = project.run(json.dumps({"checks": steps}))
    assert [(pattern, text, outcome.statuses[f"m{n}"]) for n, (pattern, text, _) in enumerate(MATCHES)] == MATCHES
    assert outcome.steps["output"]["outputs"] == {"said": "hello"}
    assert outcome.statuses["range"] == "error" and "must not be empty" in outcome.steps["range"]["message"]
