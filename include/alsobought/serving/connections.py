"""HTTP connections that a stalled client cannot hold for ever."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

STALL_SECONDS = 10
"""A client has this long to send a whole request, or to take an answer."""


class TimedConnection(HttpToolsProtocol):
    """uvicorn times only the pause between two requests, so this class times the rest."""

    _clock: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()

    def data_received(self, data: bytes) -> None:
        self._start_clock()
        super().data_received(data)

    def on_response_complete(self) -> None:
        self._stop_clock()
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

    def _time_out(self) -> None:
        self._clock = None
        answering = self.cycle and not self.cycle.more_body and not self.cycle.response_complete
        if answering and not self.transport.get_write_buffer_size():
            self._start_clock()  # The delay is the store's, and the client is not at fault.
        else:
            self.transport.abort()
