"""HTTP connections that send an answer in one piece, and that a stalled client cannot hold for ever."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

STALL_SECONDS = 10
"""A client has this long to send a whole request, or to take an answer."""


class GatheringTransport:
    """uvicorn writes an answer's head and its body apart, and each write costs a system call and a packet."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._held = transport, loop, list[bytes]()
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

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._gathering = GatheringTransport(transport, self.loop)
        super().connection_made(cast(asyncio.Transport, self._gathering))
        self._start_clock()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if not self._is_answering():  # Most requests come whole, and need no clock.
            self._start_clock()

    def pause_writing(self) -> None:
        self._start_clock()
        super().pause_writing()

    def on_response_complete(self) -> None:
        self._stop_clock()
        self._gathering.flush()
        if self.transport.get_write_buffer_size():
            self._start_clock()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def _start_clock(self) -> None:
        """A running clock is not set back, so a client gains nothing by sending one byte at a time."""
        if not self._clock:
            self._clock = self.loop.call_later(STALL_SECONDS, self._time_out)

    def _stop_clock(self) -> None:
        if self._clock:
            self._clock.cancel()
            self._clock = None

    def _is_answering(self) -> bool:
        """Tell whether a whole request has come, and the client has taken all that was sent to it."""
        cycle = self.cycle
        is_open = cycle and not cycle.more_body and not cycle.response_complete
        return bool(is_open) and not self.transport.get_write_buffer_size()

    def _time_out(self) -> None:
        self._clock = None
        if self._is_answering():
            self._start_clock()  # The delay is the store's, and the client is not at fault.
        else:
            self.transport.abort()
