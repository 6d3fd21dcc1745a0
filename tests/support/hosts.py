"""Servers on loopback that stand in for the outside: a web site, and a proxy of the user's that leads to it."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Running:
    def serve(self, server):
        self._server, self.port = server, server.server_address[1]
        server.owner, server.daemon_threads, server.handle_error = self, True, lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()


class Site(_Running):
    """Serves `pages` by path, and echoes what is posted. With a certificate it speaks HTTPS."""

    def __init__(self, pages=None, certificate=None):
        self.pages, self.requests = {"/": b"hello"} | (pages or {}), []
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Page)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".private"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        self.serve(server)


class _Page(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(self.server.owner.pages.get(urlsplit(self.path).path))

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        self._send(body)

    def _send(self, body):
        self.server.owner.requests.append((self.path, dict(self.headers)))
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/octet-stream")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body or b"")


class UsersProxy(_Running):
    """Speaks HTTP and SOCKS 5. Whatever name it is given, it connects to the site."""

    def __init__(self, site):
        self.site, self.asked = site, []
        self.serve(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Hop))


class _Hop(socketserver.BaseRequestHandler):
    def handle(self):
        client, proxy = self.request, self.server.owner
        first = client.recv(1 << 16)
        with socket.create_connection(("127.0.0.1", proxy.site.port)) as site:
            if first.startswith(b"\5"):
                client.sendall(b"\5\0")
                proxy.asked.append(client.recv(300))
                client.sendall(b"\5\0\0\1" + bytes(6))
            else:
                proxy.asked.append(first)
                if first.startswith(b"CONNECT"):
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    site.sendall(first)
            with suppress(OSError):
                while data := (source := select.select([client, site], [], [])[0][0]).recv(1 << 16):
                    (site if source is client else client).sendall(data)


def make_certificate(folder, name):
    """Signed by an authority of its own. Returns both; the key is the certificate's path with the suffix .private."""
    authority, certificate = folder / "authority.crt", folder / "site.crt"
    new = ["openssl", "req", "-x509", "-days", "2", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    signing = ["-CA", authority, "-CAkey", authority.with_suffix(".private")]
    for path, subject, options in (
        (authority, "authority", ["-addext", "keyUsage=keyCertSign"]),
        (
            certificate,
            name,
            ["-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE", *signing],
        ),
    ):
        files = ["-keyout", path.with_suffix(".private"), "-out", path]
        subprocess.run([*new, *files, "-subj", f"/CN={subject}", *options], check=True, capture_output=True)
    return authority, certificate
