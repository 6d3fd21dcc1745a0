"""A web server, an HTTP proxy, a SOCKS proxy and a private certificate authority, all on loopback."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(server):
    server.daemon_threads, server.port, server.seen = True, server.server_address[1], []
    server.handle_error = lambda *_: None  # Clients hang up on purpose.
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append(self)
        status, headers, body = self.server.pages.get(self.path.partition("?")[0], (404, {}, b"No such page"))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [body] if isinstance(body, bytes) else body(self):
            self.wfile.write(chunk)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def site(certificate=None):
    """`pages` maps a path to status, headers and body; a body may be a function from the request to its chunks."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Pages)
    server.pages = {"/": (200, {}, b"home")}
    server.url = f"http{'s' if certificate else ''}://127.0.0.1:{server.server_address[1]}"
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate / "site.pem", certificate / "site.key")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    return serving(server)


def proxy(target):
    """Speaks HTTP and SOCKS5, and leads every name to the one server `target`. `seen` holds what was asked for."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            client, first = self.request, self.request.recv(65536)
            with socket.create_connection(("127.0.0.1", target.port)) as upstream, suppress(OSError):
                if first[0] == 5:
                    client.sendall(b"\5\0")
                    self.server.seen.append("SOCKS " + client.recv(512)[5:-2].decode())
                    client.sendall(b"\5\0\0\1\0\0\0\0\0\0")
                else:
                    method, place, rest = first.split(b" ", 2)
                    self.server.seen.append(f"{method.decode()} {place.decode()}")
                    if method == b"CONNECT":
                        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                    else:
                        upstream.sendall(b"%s /%s %s" % (method, b"".join(place.split(b"/", 3)[3:]), rest))
                while data := (ready := select.select([client, upstream], [], [])[0][0]).recv(65536):
                    (upstream if ready is client else client).sendall(data)

    return serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay))


@contextmanager
def closed_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def make_certificates(folder):
    """`ca.pem`, and signed by it `site.pem` for the name site.test."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    for arguments in (
        "-subj /CN=Test -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=site.test -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=DNS:site.test -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {arguments}".split(), cwd=folder, check=True, capture_output=True)
    return folder
