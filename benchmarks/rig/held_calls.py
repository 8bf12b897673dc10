"""A webhook target that keeps its calls in flight until it is told how to answer."""

import asyncio
from contextlib import suppress


class HeldCalls:
    async def __aenter__(self):
        self.called, self._status = asyncio.Event(), asyncio.get_running_loop().create_future()
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        port = self._server.sockets[0].getsockname()[1]
        self.target = {"type": "http", "url": f"http://127.0.0.1:{port}/"}
        return self

    async def __aexit__(self, *_):
        self.answer(200)
        self._server.close()

    def answer(self, status):
        """Answers the calls in flight, and all later ones at once."""
        if not self._status.done():
            self._status.set_result(status)

    async def _serve(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, OSError):
            await reader.readuntil(b"\r\n\r\n")
            self.called.set()
            status = await self._status
            writer.write(
                b"HTTP/1.1 %d X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status
            )
        writer.close()
