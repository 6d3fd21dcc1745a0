"""An MCP server behind OAuth, and its authorization server, on one port. It checks PKCE and rotates refresh tokens."""

import base64
import hashlib
import json
import secrets
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.mcp_server import respond


class Handler(BaseHTTPRequestHandler):
    """Its server has `url`, `access`, `refresh`, `granted` and `guarded`: the scope that each method needs."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        address, url = urlsplit(self.path), self.server.url
        if address.path == "/about":
            return self.answer(200, {"resource": f"{url}/mcp", "authorization_servers": [url]})
        if address.path == "/.well-known/oauth-authorization-server":
            names = {"authorization_endpoint": "authorize", "token_endpoint": "token", "registration_endpoint": "new"}
            endpoints = {name: f"{url}/{path}" for name, path in names.items()}
            return self.answer(200, {"issuer": url, "response_types_supported": ["code"]} | endpoints)
        if address.path == "/authorize":
            self.server.asked = asked = dict(parse_qsl(address.query))
            back = urlencode({"code": "the-code", "state": asked["state"]})
            return self.answer(302, Location=f"{asked['redirect_uri']}?{back}")
        return self.answer(405)

    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"])).decode(), self.server
        if self.path == "/new":
            return self.answer(201, json.loads(body) | {"client_id": "the-client"})
        if self.path == "/token":
            return self.give_tokens(dict(parse_qsl(body)))
        message = json.loads(body)
        if scope := server.guarded.get(message.get("method"), server.guarded.get("*")):
            challenge = f'Bearer resource_metadata="{server.url}/about", scope="{scope}"'
            if self.headers["Authorization"] != f"Bearer {server.access}":
                return self.answer(401, **{"WWW-Authenticate": challenge})
            if scope not in server.granted.split():
                return self.answer(403, **{"WWW-Authenticate": f'{challenge}, error="insufficient_scope"'})
        response = respond(message)
        return self.answer(200, response) if response else self.answer(202)

    def give_tokens(self, form):
        server = self.server
        if form["grant_type"] == "authorization_code":
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
            valid = (form["code"], proof.decode()) == ("the-code", server.asked["code_challenge"])
        else:
            valid = form["refresh_token"] == server.refresh
        if not valid:
            return self.answer(400, {"error": "invalid_grant"})
        server.access, server.refresh = secrets.token_hex(12), secrets.token_hex(12)
        server.granted = server.asked.get("scope", "")
        return self.answer(
            200, {"access_token": server.access, "refresh_token": server.refresh, "token_type": "Bearer"}
        )

    def answer(self, status, body=None, **headers):
        data = json.dumps(body).encode() if body else b""
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
