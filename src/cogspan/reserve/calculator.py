"""A page on loopback that scores one person. It runs no script, loads nothing, and keeps and logs no entry."""

from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import jinja2
import polars as pl

from cogspan.reserve.entries import RESEARCH_ONLY, Form

LOOPBACK = "127.0.0.1"
_LARGEST_BODY = 64 * 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Calculator(ThreadingHTTPServer):
    """Port 0 takes any free port."""

    def __init__(self, forms: Mapping[str, Form], port: int = 0) -> None:
        super().__init__((LOOPBACK, port), _Request)
        self.forms = forms
        page = files("cogspan.reserve").joinpath("calculator.html").read_text(encoding="utf-8")
        self.template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(page)

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_port}/"

    def page(self, name: str, typed: Mapping[str, str] | None) -> str:
        form = self.forms[name]
        entered = {field.name: (typed or {}).get(field.name, "") for field in form.fields}
        answer = None if typed is None else form.assess(pl.DataFrame([entered])).one()
        return self.template.render(
            name=name, names=list(self.forms), form=form, entered=entered, answer=answer, research_only=RESEARCH_ONLY
        )


class _Request(BaseHTTPRequestHandler):
    server: Calculator
    timeout = 30

    def do_GET(self) -> None:
        if name := self._proxy():
            self._send(self.server.page(name, None))

    def do_POST(self) -> None:
        if not (name := self._proxy()):
            return
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= _LARGEST_BODY):
            return self.send_error(HTTPStatus.BAD_REQUEST, "The form is missing or too large")
        self._send(self.server.page(name, dict(parse_qsl(self.rfile.read(int(length)).decode(errors="replace")))))

    def _proxy(self) -> str | None:
        """The proxy that was asked for. A foreign Host means that another site has pointed its name at loopback."""
        name = unquote(urlsplit(self.path).path).strip("/") or next(iter(self.server.forms))
        if self.headers.get("Host", "").partition(":")[0].lower() not in (LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN, f"Open {self.server.url}")
        elif name not in self.server.forms:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            return name
        return None

    def _send(self, page: str) -> None:
        body = page.encode()
        self.send_response(HTTPStatus.OK)
        for header, value in {
            "Content-Type": "text/html; charset=utf-8",
            "Content-Length": len(body),
            **_HEADERS,
        }.items():
            self.send_header(header, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
