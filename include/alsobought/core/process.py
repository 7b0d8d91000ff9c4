"""Settings of the whole process. Only a command may make them, since a library does not own it."""

import atexit
import ctypes
import gc
import os
import platform

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD = -1, -2, -3
"""These are glibc's numbers for the options of `mallopt`."""


def prepare_for_a_command() -> None:
    """Call this before numpy is imported, whose idle threads would otherwise spin for a tenth of a second."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    gc.set_threshold(100_000)  # The libraries make many objects, and hardly any garbage in cycles.
    atexit.register(gc.freeze)


def prepare_for_a_run() -> None:
    """Call this before polars is imported.

    A stage frees a block of megabytes and asks for the next. Left to themselves, glibc and polars' allocator
    would give each back to the system, which clears every page before it hands it out again.
    """
    os.environ.setdefault("_RJEM_MALLOC_CONF", "oversize_threshold:0,dirty_decay_ms:3000")
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((MMAP_THRESHOLD, 2**25), (TRIM_THRESHOLD, 2**27), (TOP_PAD, 2**26)):
            ctypes.CDLL(None).mallopt(option, size)
