"""Start the API's workers, and replace any that ends."""

import logging
import multiprocessing
import os
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import wait

from alsobought.core.errors import Problem, Refusal
from alsobought.serving.access import is_loopback
from alsobought.serving.worker import listen, work
from alsobought.settings import Settings

log = logging.getLogger(__name__)

MOST_WORKERS = 4
MEMORY = "/dev/shm"
"""The metrics' files lie here. They are mapped, so on a full disk a new count would kill its worker."""
RETRY_SECONDS = 5
"""The server pauses this long after a replacement has failed to start."""
STOP_SECONDS = 10
"""A worker that takes longer than this to stop is killed."""


class Worker:
    """The settings reach a worker's process through a pipe, so no command line shows their secrets."""

    def __init__(self, settings: Settings, host: str, port: int) -> None:
        spawn = multiprocessing.get_context("spawn")
        self.report, theirs = spawn.Pipe(duplex=False)
        self.process = spawn.Process(target=work, args=(settings, host, port, theirs))
        with theirs:
            self.process.start()

    def wait_until_serving(self) -> None:
        try:
            with self.report:
                failure = self.report.recv()
        except EOFError:
            failure = f"Worker {self.process.pid} {self.how_it_ended()} while it was starting."
        if failure:
            raise Problem(failure)

    def how_it_ended(self) -> str:
        self.process.join()
        code = self.process.exitcode or 0
        return f"was ended by signal {-code}" if code < 0 else f"ended with status {code}"


def serve(settings: Settings, host: str, port: int) -> None:
    if not is_loopback(host) and not settings.api.token.get_secret_value().strip():
        raise Refusal(
            f"Listening on {host} would show customers' lists to the network, so it needs a token. "
            "Set ALSOBOUGHT_API_TOKEN to a long random text."
        )
    listen(host, port, shared=False).close()  # The workers would share another server's port in silence.
    count = settings.api.workers or min(os.cpu_count() or 1, MOST_WORKERS)
    folder = tempfile.TemporaryDirectory(
        prefix="alsobought-metrics-", dir=MEMORY if os.access(MEMORY, os.W_OK) else None
    )
    with folder as metrics, suppress(KeyboardInterrupt):
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        try:
            workers = [Worker(settings, host, port) for _ in range(count)]
            for worker in workers:
                worker.wait_until_serving()
            address = f"[{host}]" if ":" in host else host
            log.info("Serving on http://%s:%d, with docs at /docs", address, port)
            while True:
                ended = wait([worker.process.sentinel for worker in workers])
                for at, worker in enumerate(workers):
                    if worker.process.sentinel in ended:
                        workers[at] = _replace(worker, settings, host, port)
        finally:
            _stop_workers()


def _replace(ended: Worker, settings: Settings, host: str, port: int) -> Worker:
    """A replacement that cannot start leaves the others serving, and is itself replaced after a pause."""
    log.warning("Worker %d %s. Another is starting.", ended.process.pid, ended.how_it_ended())
    worker = Worker(settings, host, port)
    try:
        worker.wait_until_serving()
    except Problem as problem:
        log.warning("%s", problem)
        time.sleep(RETRY_SECONDS)
    return worker


def _stop_workers() -> None:
    processes = multiprocessing.active_children()
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(STOP_SECONDS)
        process.kill()
