"""Every request passes the guard, which checks who is asking, limits the body, and answers for a failure."""

import ipaddress
import secrets
import time
from functools import lru_cache
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alsobought.serving.failures import EXPECTED, refuse, response_to

if TYPE_CHECKING:
    from alsobought.serving.metrics import Metrics

MAX_BODY = 2**20
TOO_LARGE = f"A body has at most {MAX_BODY:,} bytes."
PUBLIC_PATHS = {"/", "/health", "/health/live", "/docs", "/openapi.json"}
EVENTS_PATH = "/api/events"
DOCS_FILES = "/docs/files"
"""The script and the styles of Swagger UI are served from here, so that /docs needs no network."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.lower().endswith(".localhost")


class Guard:
    def __init__(self, app: ASGIApp, *, token: str, write_token: str, metrics: "Metrics") -> None:
        self.write_token = write_token.encode()
        self.app, self.token, self.metrics = app, token.encode(), metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status, received = time.perf_counter(), 500, 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY:
                raise HTTPException(413, TOO_LARGE)
            if message["type"] == "http.disconnect" and scope["method"] == "POST":
                raise HTTPException(400, "The body was cut short.")
            return message

        async def watched(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await (self._refusal(scope) or self.app)(scope, limited, watched)
        except EXPECTED as error:
            await response_to(error)(scope, limited, watched)
        finally:
            route = scope["route"].path_format if "route" in scope else "other"
            self.metrics.handled(route, status, time.perf_counter() - began)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        if int(headers.get(b"content-length", 0)) > MAX_BODY:
            return refuse(413, TOO_LARGE)
        if scope["path"] in PUBLIC_PATHS or scope["path"].startswith(DOCS_FILES + "/"):
            return None
        token, name = self.token, "api.token"
        if scope["path"] == EVENTS_PATH:
            if refusal := self._refusal_to_write(headers):
                return refusal
            token, name = self.write_token, "api.write_token"
        if token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not secrets.compare_digest(given.strip(), token):
                detail = f"Send the header `Authorization: Bearer TOKEN`, with the server's {name}."
                return refuse(401, detail, {"WWW-Authenticate": "Bearer"})
        elif not _names_this_machine(headers.get(b"host", b"localhost")):
            # A web page whose own name resolves to 127.0.0.1 could otherwise read customers' lists.
            return refuse(403, "Without api.token, the API answers only to localhost and loopback addresses.")
        return None

    def _refusal_to_write(self, headers: dict[bytes, bytes]) -> Response | None:
        """A web page can send a form to any address, but neither JSON nor a false origin."""
        if self.token and not self.write_token:
            return refuse(403, "Sending events needs a token of its own. Set api.write_token on the server.")
        if b"origin" in headers and headers[b"origin"].partition(b"://")[2] != headers.get(b"host"):
            return refuse(403, "Send events from your shop's back end, and not from a web page.")
        if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
            return refuse(415, "Send events with the header `Content-Type: application/json`.")
        return None


@lru_cache(64)
def _names_this_machine(host_header: bytes) -> bool:
    host = host_header.decode("latin-1")
    return is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0])
