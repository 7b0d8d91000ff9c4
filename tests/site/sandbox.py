"""Network, mount and process namespaces in which one machine plays many hosts. Nothing outside them changes."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil

CLONE_NEWNET = 0x40000000


class Sandbox:
    """Its first process reads from this one, so everything inside ends when this process does, however that is."""

    def __init__(self):
        namespaces = ["--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        self.keeper = subprocess.Popen(
            ["unshare", *namespaces, "bash", "-c", "echo; cat; exit"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.keeper.stdout.readline(), "unshare could not make the namespaces"
        [first] = psutil.Process(self.keeper.pid).children()
        self.pid = first.pid
        self.run("ip", "link", "set", "lo", "up")

    def close(self):
        self.keeper.communicate(timeout=120)

    def command(self, *words):
        return ["nsenter", f"--target={self.pid}", "--net", "--mount", "--pid", *map(str, words)]

    def run(self, *words):
        subprocess.run(self.command(*words), check=True)

    def cover(self, path, source):
        """Show `source` in the place of `path`."""
        self.run("mount", "--bind", source, path)

    def reveal(self, paths):
        """Let every user reach these folders, by putting empty ones in the place of any closed one above them."""
        paths = sorted({path.resolve() for path in paths})
        closed = {parent for path in paths for parent in path.parents if not parent.stat().st_mode & 1}
        staging = Path("/dev/shm")
        self.run("mount", "-t", "tmpfs", "tmpfs", staging)
        for number, path in enumerate(paths):
            self.run("mount", "--mkdir", "--bind", path, staging / str(number))
        for folder in closed:
            if closed.isdisjoint(folder.parents):
                self.run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
        for number, path in enumerate(paths):
            self.run("mount", "--mkdir", "--move", staging / str(number), path)
        self.run("umount", staging)

    @contextmanager
    def network(self):
        """Within this, the calling thread's new sockets are inside the sandbox."""
        setns = ctypes.CDLL(None, use_errno=True).setns
        with (
            Path("/proc/thread-self/ns/net").open() as outside,
            Path(f"/proc/{self.pid}/ns/net").open() as inside,
        ):
            assert setns(inside.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
            try:
                yield
            finally:
                setns(outside.fileno(), CLONE_NEWNET)
