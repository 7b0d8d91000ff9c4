"""One process of the API.

Each worker has a socket of its own on the same port, so that the system deals out the connections evenly.
On one shared socket, whichever worker wakes first can take most of them.
"""

import gc
import multiprocessing
import os
import resource
import signal
import socket
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

import uvicorn

from alsobought.core.errors import Problem, Refusal
from alsobought.serving.connections import TimedConnection
from alsobought.settings import Settings


def listen(host: str, port: int, *, shared: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, reuse_port=shared)
    except OSError as error:
        raise Refusal(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port or --host."
        ) from None


def work(settings: Settings, host: str, port: int, report: Connection) -> None:
    """Send to `report` why this worker cannot start, or else None, and then answer requests."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _allow_many_connections()
    with suppress(KeyboardInterrupt):
        from alsobought.serving.api import create_app  # The parent process has no need of this large import.

        try:
            app, listener = create_app(settings), listen(host, port, shared=True)
        except (Problem, OSError) as problem:
            report.send(str(problem))
            return
        config = uvicorn.Config(
            app,
            http=TimedConnection,
            access_log=False,  # Paths hold user ids.
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,  # This is longer than load balancers keep a connection idle.
            timeout_graceful_shutdown=5,
        )
        gc.freeze()  # A full collection over all that was imported would pause every request under way.
        gc.set_threshold(20_000)  # A request makes many objects, and hardly any garbage in cycles.
        report.send(None)
        uvicorn.Server(config).run([listener])


def _end_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os.kill(os.getpid(), signal.SIGTERM)


def _allow_many_connections() -> None:
    """Each connection is an open file, and a process usually starts with a limit of only 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS refuses an unlimited number.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
