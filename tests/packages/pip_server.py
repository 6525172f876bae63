"""Run by a venv's Python, this forks that venv's own pip for each `python -I -m pip`, which spares pip's imports."""

import marshal
import os
import socket
import sys


def ask(address, arguments):
    """Let the server do this process's work, with its arguments, folder, variables and streams."""
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect(address)
    socket.send_fds(connection, [marshal.dumps((arguments, os.getcwd(), dict(os.environ)))], [0, 1, 2])
    os._exit(ord(connection.recv(1) or b"\xff"))


def answer(connection, main):
    import threading

    request, streams, _, _ = socket.recv_fds(connection, 1 << 18, 3)
    arguments, folder, env = marshal.loads(request)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    # To kill the process that asked is to kill pip.
    threading.Thread(target=lambda: connection.recv(1) or os._exit(1), daemon=True).start()
    try:
        code = main(arguments)
    except SystemExit as ending:
        code = ending.code
    sys.stdout.flush()
    sys.stderr.flush()
    connection.send(bytes([code]))
    os._exit(0)


def serve():
    import gc
    import shutil
    from pathlib import Path

    import pip._internal.commands.index
    import pip._internal.commands.install
    import pip._internal.resolution.resolvelib.resolver
    from pip._internal.cli.main import main
    from pip._internal.network.session import user_agent

    user_agent()  # which asks the system for its name, once
    gc.freeze()
    site, address = Path(pip.__file__).parents[1], f"\0pip-server-{os.urandom(8).hex()}"
    [record] = site.glob("pip-*.dist-info")  # another version of pip starts as usual
    shutil.copy(__file__, site)
    (site / "pip_server.pth").write_text(
        f"import os, sys; sys.orig_argv[1:4] == ['-I', '-m', 'pip'] and os.path.exists({str(record)!a}) "
        f"and __import__('pip_server').ask({address!r}, sys.orig_argv[4:])\n"
    )
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(address)
    listener.listen()
    print("ready", flush=True)
    while True:
        with listener.accept()[0] as connection:
            if not os.fork():
                return answer(connection, main)


if __name__ == "__main__":
    serve()
