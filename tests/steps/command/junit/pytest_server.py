"""The real pytest, forked for each `python -m pytest` of a plan, which spares its imports. No crash is passed on."""

import gc
import os
import socket
import sys
from pathlib import Path

HERE = Path(__file__).parent
# Keys for a plan. Python finds the module `pytest` in this folder first, and that one asks the server.
WITH_PYTEST_SERVER = {
    "env": {"PYTHONPATH": "${{ work_dir }}/asking", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
    "setup": [
        {
            "id": "pytest-server",
            "when": {"os": "linux"},
            "run": ["python", "-I", __file__, "${{ work_dir }}/asking"],
            "background": {"ready": {"stdout": "ready"}},
        }
    ],
}


def serve(folder):
    import pytest

    sys.path.append(servers := str(HERE.parents[2] / "packages"))
    from pip_server import answer

    pytest.main(["--version", "--version"])  # which loads its plugins
    gc.freeze()
    address = f"\0pytest-server-{os.urandom(8).hex()}"
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(address)
    listener.listen()
    folder.mkdir()
    (folder / "pytest.py").write_text(
        f"import sys; sys.path.append({servers!a}); __import__('pip_server').ask({address!r}, sys.argv[1:])"
    )
    print("ready", flush=True)
    while True:
        with listener.accept()[0] as connection:
            if not os.fork():
                return answer(connection, pytest.main)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
