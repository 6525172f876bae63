"""What `artifacts` keeps, redacts, withholds and misses, and dangling links in `expect.files`."""

import gzip
import zipfile

SECRET = "s3cret/value"


def test_a_dangling_link_is_no_file(project):
    outcome = project.run("""
        setup:
          - run: mkdir d; touch d/real.pt; ln -s real.pt d/good.pt; ln -s missing d/bad.pt; ln -s loop d/loop
        checks:
          - {id: named, run: "true", expect: {files: d/bad.pt}}
          - {id: globbed, run: "true", expect: {files: "**/b*.pt"}}
          - {id: loop, run: "true", expect: {files: d/loop}}
          - {id: sound, run: "true", expect: {files: [d/good.pt, "d/*.pt"]}, artifacts: d/good.pt}
          - {id: one, run: "true", artifacts: d/bad.pt}
          - {id: folder, run: "true", artifacts: d}
        """)
    dangling = f"{project.folder}/d/bad.pt is a dangling link to missing"
    assert outcome.red == ["named", "globbed", "loop"]
    assert outcome.steps["named"]["message"] == f"there is no file d/bad.pt: {dangling}"
    assert outcome.steps["folder"]["artifacts"] == ["artifacts/folder/d/good.pt", "artifacts/folder/d/real.pt"]
    one, folder = (outcome.steps[name]["message"] for name in ("one", "folder"))
    assert f"left out of the artifacts: {dangling}" in one and "other" not in one
    assert f"{dangling}, and 1 other link like it" in folder


def test_text_is_redacted_and_another_file_with_a_secret_is_withheld(project):
    files = {
        "client.log": f"sent {SECRET}\r\n\xe9 password=swordfish".encode("latin-1"),
        "clean.csv": b"token,loss\r\nhello,0.5",
        "clean.pt": b"\0\x80 password=weights ://a:b@c",
        "clean.gz": gzip.compress(b"nothing")[:-4],
        "model.pt": b"\0\x80" + SECRET.encode(),
        "wide.txt": SECRET.encode("utf-16"),
        "log.gz": gzip.compress(SECRET.encode() * 9),
    }
    (folder := project.folder / "d").mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    with zipfile.ZipFile(folder / "logs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.gz", files["log.gz"])
    outcome = project.run("{secrets: OWN, checks: [{id: a, run: 'true', cwd: d, artifacts: '*'}]}", env={"OWN": SECRET})
    assert {file.name: file.read_bytes() for file in (outcome.out / "artifacts/a").iterdir()} == {
        "client.log": b"sent ***\r\n\xe9 password=***",
        **{name: data for name, data in files.items() if name.startswith("clean")},
    }
    assert outcome.code == 0 and "secrets are redacted in client.log; withheld from the artifacts" in outcome.stdout
    assert outcome.steps["a"]["message"].endswith(": log.gz, logs.zip, model.pt, wide.txt")


def test_a_missing_artifact_is_named(project):
    outcome = project.run("""
        checks:
          - {id: green, run: echo 1 > result.csv, artifacts: [result.csv, results.csv]}
          - {id: red, run: "false", artifacts: "core.*"}
          - {id: found, run: "true", artifacts: plan.yaml}
        """)
    assert outcome.red == ["red"] and outcome.steps["found"]["message"] == ""
    assert outcome.steps["green"]["message"] == "no artifact matches results.csv" and "results.csv" in outcome.stdout
    assert outcome.steps["red"]["details"] == "no artifact matches core.*"
