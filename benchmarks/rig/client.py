"""A bare keep-alive HTTP client. A general one would take more of the two cores than the node."""

import asyncio
import time

import httptools
from msgspec import json


class Client(asyncio.Protocol):
    def __init__(self, port):
        self.port = port
        self.parser = httptools.HttpResponseParser(self)
        self.transport = self.answer = None
        self.parts = []
        self.answered_at = 0  # ms

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        if self.transport:
            self.transport.close()

    def get(self, path):
        return self.request("GET", path, b"")

    def post(self, path, body):
        return self.request("POST", path, body if isinstance(body, bytes) else json.encode(body))

    async def request(self, method, path, body):
        status, answer = await self.exchange(method, path, body)
        assert status < 300, (status, answer[:1000])
        return answer

    async def exchange(self, method, path, body):
        """The answer's status and body."""
        loop = asyncio.get_running_loop()
        if self.transport is None:
            await loop.create_connection(lambda: self, "127.0.0.1", self.port)
        self.answer = loop.create_future()
        head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n"
        self.transport.writelines((head.encode(), body))
        return await self.answer

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, error):
        self.transport = None
        if self.answer and not self.answer.done():
            self.answer.set_exception(ConnectionResetError())

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, body):
        self.parts.append(body)

    def on_message_complete(self):
        self.answered_at = time.time() * 1000
        body, self.parts = b"".join(self.parts), []
        if not self.answer.done():
            self.answer.set_result((self.parser.get_status_code(), body))
