"""Turn what stops a request into its answer."""

import logging
from collections.abc import Mapping
from functools import lru_cache

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from alsobought.core.errors import Problem, Refusal
from alsobought.feedback.journal import JournalFull
from alsobought.serving.query import explained

log = logging.getLogger(__name__)

EXPECTED = (HTTPException, ValidationError, Problem)
"""uvicorn logs any other error, and answers 500."""
UNAVAILABLE = "No generation is live, or the store is down or overloaded. The server's log has the cause."
NOT_WRITTEN = "The events could not be written, so send them again."


def refuse(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


def response_to(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refuse(error.status_code, error.detail, error.headers)
    if isinstance(error, ValidationError):
        return refuse(422, explained(error))
    if isinstance(error, Refusal):
        return refuse(422, str(error))
    _log_once(str(error))  # The cause names paths and hosts, so it is not for the client.
    return refuse(503, NOT_WRITTEN if isinstance(error, JournalFull) else UNAVAILABLE, {"Retry-After": "1"})


@lru_cache(1)
def _log_once(cause: str) -> None:
    log.warning("%s", cause)
