"""The server's processes and connections."""

import resource
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import httpx
import psutil
import pytest
from serving_kit import eventually, free_port

TOKEN = "not-for-command-lines"
STALLS = [
    b"",
    b"GET /health/live HTTP/1.1\r\nHost: local",
    b'POST /api/recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"items"',
]
WHOLE_REQUEST = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"


@contextmanager
def started(shop, *options, workers, open_files=None):
    port, log = free_port(), shop.folder / "serve.log"
    command = shop.command("serve", "--port", port, f"--set=api.workers={workers}", *options)
    if open_files:
        command = ["sh", "-c", f'ulimit -n {open_files} && exec "$@"', "sh", *command]
    with log.open("w") as output:
        process = psutil.Popen(command, stderr=output)
    try:
        server = SimpleNamespace(process=process, port=port, log=log)
        eventually(lambda: len(listeners(server)) == workers and answers(server))
        yield server
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait(30)


def listeners(server):
    found = set()
    for process in [server.process, *server.process.children()]:
        with suppress(psutil.Error):
            if any(each.status == psutil.CONN_LISTEN for each in process.net_connections()):
                found.add(process)
    return found


def answers(server):
    with suppress(httpx.TransportError):
        return httpx.get(
            f"http://127.0.0.1:{server.port}/health/live", trust_env=False, timeout=60
        ).is_success


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def read_until_closed(connection):
    with suppress(ConnectionResetError):
        while connection.recv(2**16):
            pass


@pytest.mark.slow
def test_every_killed_worker_is_logged_and_replaced(shop):
    with started(shop, workers=2) as server:
        for worker in listeners(server):
            worker.kill()
            eventually(lambda: f"Worker {worker.pid} was ended by signal 9" in server.log.read_text(), 20)  # noqa: B023
            eventually(lambda: len(listeners(server)) == 2)
        assert answers(server)
        workers = listeners(server)
        server.process.terminate()
        assert server.process.wait(30) == 0
        assert all(map(has_ended, workers))


@pytest.mark.slow
def test_a_replacement_that_cannot_start_is_tried_again(shop):
    (file := shop.folder / "c.csv").write_text("sku\nA\n")
    with started(shop, f"--set=catalogue.path={file}", workers=1) as server:
        [worker] = listeners(server)
        worker.suspend()  # It must not be the one that complains of the file.
        file.unlink()
        worker.kill()
        eventually(lambda: "Cannot use the catalogue" in server.log.read_text(), 30)
        file.write_text("sku\nA\n")
        eventually(lambda: answers(server))


def test_workers_show_no_secret_and_end_with_a_killed_parent(shop, monkeypatch):
    monkeypatch.setenv("ALSOBOUGHT_API_TOKEN", TOKEN)
    with started(shop, workers=2) as server:
        children = server.process.children(recursive=True)
        assert TOKEN not in str([child.cmdline() for child in children])
        server.process.kill()
        eventually(lambda: all(map(has_ended, children)))


def test_a_failure_to_start_is_one_message(shop):
    options = ["--port", free_port(), "--set=api.workers=2", "--set=catalogue.path=missing.csv"]
    result = subprocess.run(shop.command("serve", *options), capture_output=True, text=True, timeout=60)
    [message] = result.stderr.splitlines()
    assert (result.returncode, message.startswith("alsobought: Cannot use the catalogue")) == (1, True)


@pytest.fixture
def many_files():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(before[0], 2048), before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.slow
def test_stalled_clients_are_timed_out_and_others_are_served(shop, many_files):
    with started(shop, workers=1, open_files=1024) as server, ExitStack() as stack:

        def connect(sent):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=40))
            with suppress(ConnectionError):
                connection.sendall(sent)
            return connection

        idle, stalled_later = connect(WHOLE_REQUEST), connect(WHOLE_REQUEST)
        for connection in (idle, stalled_later):
            eventually(lambda: connection.recv(2**16).endswith(b"}"))  # noqa: B023
        stalled_later.sendall(b"\r\n")
        refused_early = connect(b"POST /nowhere HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n")
        eventually(lambda: refused_early.recv(2**16).endswith(b"}"))
        refused_early.sendall(b"{}")
        stalled = [connect(WHOLE_REQUEST + stall) for stall in STALLS if stall]
        stalled += [connect(STALLS[at % 3]) for at in range(1100)]
        for connection in [stalled_later, *stalled]:
            read_until_closed(connection)
        read_until_closed(
            connect(b"GET /health/live HTTP/1.1\r\n" + b"X: %s\r\n" % (b"x" * 1000) * 2000 + b"\r\n")
        )
        assert answers(server)
        for connection in (idle, refused_early):
            connection.sendall(WHOLE_REQUEST)
            assert connection.recv(2**16).startswith(b"HTTP/1.1 200"), "A pause between requests is no stall."
    assert "Traceback" not in server.log.read_text()
