"""HTTP connections that send an answer in one piece, and that a stalled client cannot hold for ever."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

STALL_SECONDS = 10
"""A client has this long to send a whole request, or to take an answer."""
MAX_HEAD = 2**17
"""A request's line and headers have at most so many bytes. uvicorn's own limit is only for its slower parser."""


class GatheringTransport:
    """uvicorn writes an answer's head and its body apart, and each write costs a system call and a packet."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._held = transport, loop, list[bytes]()
        # Every answer calls these two, and `__getattr__` is slow.
        self.is_closing, self.get_write_buffer_size = transport.is_closing, transport.get_write_buffer_size

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self.flush)
        self._held.append(data)

    def flush(self) -> None:
        if self._held and not self._transport.is_closing():
            self._transport.write(b"".join(self._held))
        self._held.clear()

    def close(self) -> None:
        self.flush()
        self._transport.close()


class TimedConnection(HttpToolsProtocol):
    """uvicorn times only the pause between two requests, so this class times the rest."""

    _clock: asyncio.TimerHandle | None = None
    _receiving = True
    """Whether the client has begun a request, or the connection, and has yet to finish the request."""
    _head_bytes: int | None = 0
    """How much of a request's head has come, unless all of it has."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._gathering = GatheringTransport(transport, self.loop)
        super().connection_made(cast(asyncio.Transport, self._gathering))
        self._start_clock()

    def data_received(self, data: bytes) -> None:
        if not self._waits_for_client():
            self._stop_clock()
        self._receiving = True
        super().data_received(data)
        if self._head_bytes is not None and self._receiving:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD and not self.transport.is_closing():
                self.send_400_response("The headers are too long.")
        self._start_clock()
        if not self._receiving and self.cycle and self.cycle.response_complete:
            # This was the body of a request that is already refused, and it has stopped uvicorn's timer.
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.timeout_keep_alive_handler
            )

    def on_message_begin(self) -> None:
        self._receiving = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._receiving, self._head_bytes = False, 0
        super().on_message_complete()

    def pause_writing(self) -> None:
        self._start_clock()
        super().pause_writing()

    def on_response_complete(self) -> None:
        self._gathering.flush()
        self._stop_clock()
        self._start_clock()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def _waits_for_client(self) -> bool:
        return self._receiving or bool(self.transport.get_write_buffer_size())

    def _start_clock(self) -> None:
        """A running clock is not set back, so a client gains nothing by sending one byte at a time."""
        if not self._clock and self._waits_for_client():
            self._clock = self.loop.call_later(STALL_SECONDS, self._time_out)

    def _stop_clock(self) -> None:
        if self._clock:
            self._clock.cancel()
            self._clock = None

    def _time_out(self) -> None:
        self._clock = None
        if self._waits_for_client():
            self.transport.abort()
