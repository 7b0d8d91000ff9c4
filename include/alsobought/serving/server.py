"""Run the API in a few processes. Each listens on the same port, and the system deals out the connections."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from contextlib import suppress
from typing import Any

import uvicorn

from alsobought.core.errors import Problem, Refusal
from alsobought.serving.access import is_loopback
from alsobought.settings import Settings

log = logging.getLogger(__name__)

MOST_WORKERS = 4


def serve(settings: Settings, host: str, port: int) -> None:
    if not is_loopback(host) and not settings.api.token.get_secret_value().strip():
        raise Refusal(
            f"Listening on {host} would show customers' lists to the network, so it needs a token. "
            "Set ALSOBOUGHT_API_TOKEN to a long random text."
        )
    _listen(host, port, shared=False).close()  # or the port of another server would be shared in silence
    workers = settings.api.workers or min(os.cpu_count() or 1, MOST_WORKERS)
    process = multiprocessing.get_context("spawn").Process
    others = [process(target=_help, args=(settings, host, port)) for _ in range(workers - 1)]
    with tempfile.TemporaryDirectory(prefix="alsobought-metrics-") as counts, suppress(KeyboardInterrupt):
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts  # read when the client is imported
        try:
            for other in others:
                other.start()
            app, listener = _app(settings), _listen(host, port)
            log.info(
                "Serving on http://%s:%d, with docs at /docs", f"[{host}]" if ":" in host else host, port
            )
            _run(app, listener)
        finally:
            for child in multiprocessing.active_children():
                child.terminate()
                child.join()


def _help(settings: Settings, host: str, port: int) -> None:
    """A further worker. It ends with the first, which also explains any failure to start."""

    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_parent, daemon=True).start()
    with suppress(KeyboardInterrupt, Problem):
        _run(_app(settings), _listen(host, port))


def _app(settings: Settings) -> Any:
    from alsobought.serving.api import create_app

    return create_app(settings)


def _listen(host: str, port: int, shared: bool = True) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, reuse_port=shared)
    except OSError as error:
        raise Refusal(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port or --host."
        ) from None


def _run(app: Any, listener: socket.socket) -> None:
    gc.freeze()  # a full collection over all that was imported would pause every request under way
    config = uvicorn.Config(
        app,
        access_log=False,  # paths hold user ids
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,  # longer than load balancers keep a connection idle
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])
