"""Package servers on loopback."""

import base64
import ssl
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.path = urlsplit(self.path).path  # a proxy is asked for a whole URL
        if self.server.login and self.headers.get("Authorization") != f"Basic {self.server.login}":
            self.send_error(401)
        elif self.path.endswith(tuple(self.server.stalls_pip_at)) and self.headers["User-Agent"].startswith("pip/"):
            self.rfile.read(1)  # until pip hangs up
        elif not self.server.gate.wait(120):
            self.send_error(503)
        else:
            super().do_GET()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        pass  # clients that refuse the certificate, or are killed


@contextmanager
def serve(folder, login="", certificate=None):
    """Requests wait while `server.gate` is closed. pip never gets the files that `server.stalls_pip_at` lists."""
    with _Server(("127.0.0.1", 0), partial(_Handler, directory=str(folder))) as server:
        server.requests, server.stalls_pip_at, server.gate = [], [], threading.Event()
        server.login = base64.b64encode(login.encode()).decode()
        server.gate.set()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if certificate else 'http'}://{server.address}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield server
        finally:
            server.gate.set()
            server.shutdown()


def private_authority(folder):
    """Gives its certificate, and a certificate and key that it signed for 127.0.0.1."""
    request = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec", "-pkeyopt"]
    request.append("ec_paramgen_curve:prime256v1")
    authority = "-subj /CN=tests -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign"
    leaf = "-subj /CN=127.0.0.1 -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key"
    leaf += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for options in (authority, leaf):
        subprocess.run([*request, *options.split()], cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem", (folder / "cert.pem", folder / "key.pem")
