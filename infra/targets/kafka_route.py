"""The way to Kafka targets. The client blocks, so threads call it and the loop keeps the books."""

import asyncio
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from commands.dispatch.dispatch import Dispatch
from domain.job.target import KafkaTarget
from domain.refusals import Unavailable
from domain.run.attempt import Result, storable
from infra.settings import Settings
from infra.targets.calls import Call, Calls, Listener
from infra.targets.turns import Turns

if TYPE_CHECKING:
    from infra.targets.kafka_producer import Producer

# The client buffers without limit, so the bound is here: in bytes, with a charge for each record
# that also keeps the queue in front of a newcomer short.
_BUFFER = 32 * 1024 * 1024
_RECORD_CHARGE = 16 * 1024


class KafkaCall(Call, kw_only=True, eq=False, gc=False):
    topic: str
    await_report: bool


class KafkaRoute:
    def __init__(self, settings: Settings, calls: Calls) -> None:
        self._settings = settings
        self._calls = calls
        self._waiting: Turns[KafkaCall] = Turns()
        self._free = _BUFFER
        self._held: Counter[str] = Counter()
        self._producer: asyncio.Future[Producer] | None = None
        self._ready: dict[str, Producer] = {}
        self._setting_up: dict[str, tuple[asyncio.Task[None], dict[KafkaCall, None]]] = {}
        self._set_up_threads = ThreadPoolExecutor(4, thread_name_prefix="kafka-set-up")
        self._send_thread = ThreadPoolExecutor(1, thread_name_prefix="kafka-send")
        self._outgoing: list[tuple[Producer, KafkaCall]] = []
        self._results: deque[tuple[KafkaCall, Result | None]] = deque()
        self._collecting = False

    def prepare(self, dispatch: Dispatch, target: KafkaTarget, listener: Listener) -> Call:
        if not self._settings.kafka_servers:
            raise Unavailable(
                "the target is a Kafka topic, but this node has no Kafka:"
                " the operator must set TICKWELL_KAFKA_SERVERS"
            )
        topic = f"{self._settings.kafka_prefix}.out.{dispatch.tenant}.{target.topic}"
        if topic not in self._ready:
            self._calls_awaiting(topic)
        return KafkaCall(dispatch, listener, self, topic=topic, await_report=target.await_report)

    def enqueue(self, call: Call) -> None:
        assert isinstance(call, KafkaCall)
        self._waiting.add(call)

    def serve(self) -> None:
        """Start as many waiting calls as the buffer has room for."""
        while call := self._waiting.take(self._has_room, len(self._waiting.lines)):
            self._charge(call, 1)
            self._calls.start(call, monotonic())
            if call.topic in self._ready:
                self._write(call, self._ready[call.topic])
            else:
                self._calls_awaiting(call.topic)[call] = None
        if self._outgoing:
            outgoing, self._outgoing = self._outgoing, []
            self._send_thread.submit(self._produce, outgoing, asyncio.get_running_loop())

    def withdraw(self, call: Call) -> None:
        # A written record keeps its room in the buffer until the client is done with it.
        assert isinstance(call, KafkaCall)
        if call.stage == "waiting":
            self._waiting.remove(call)
        elif call.stage == "started":
            if call.topic in self._setting_up:
                self._setting_up[call.topic][1].pop(call, None)
            self._charge(call, -1)

    async def close(self) -> None:
        for task, _ in self._setting_up.values():
            task.cancel()
        for threads in (self._set_up_threads, self._send_thread):
            threads.shutdown(wait=False, cancel_futures=True)
        if self._producer is not None:
            (producer,) = await asyncio.gather(self._producer, return_exceptions=True)
            if not isinstance(producer, BaseException):
                await asyncio.to_thread(producer.close)

    def _has_room(self, tenant: str) -> bool:
        return self._held[tenant] < self._free

    def _charge(self, call: KafkaCall, sign: int) -> None:
        tenant = call.dispatch.tenant
        size = sign * (_RECORD_CHARGE + len(call.dispatch.payload))
        self._free -= size
        self._held[tenant] += size
        if not self._held[tenant]:
            del self._held[tenant]

    def _calls_awaiting(self, topic: str) -> dict[KafkaCall, None]:
        """Those that go once the topic is set up, which this begins if need be."""
        if topic not in self._setting_up:
            self._setting_up[topic] = asyncio.create_task(self._set_up(topic)), {}
        return self._setting_up[topic][1]

    async def _set_up(self, topic: str) -> None:
        loop = asyncio.get_running_loop()
        if self._producer is None or (self._producer.done() and self._producer.exception()):
            self._producer = loop.run_in_executor(self._set_up_threads, self._connect)
        failure = None
        try:
            producer = await asyncio.shield(self._producer)
            await loop.run_in_executor(self._set_up_threads, producer.set_up, topic)
            self._ready[topic] = producer
        except Exception as error:
            failure = Result("failed", storable(f"could not reach the topic {topic}: {error}"))
        # A listener may withdraw or add calls while these are gone through.
        for call in list(self._setting_up.pop(topic)[1]):
            if call.stage != "started":
                continue
            if failure is None:
                self._write(call, producer)
            else:
                self._charge(call, -1)
                self._calls.end(call, failure)
        self.serve()

    def _write(self, call: KafkaCall, producer: "Producer") -> None:
        if call.may_be_written():
            call.stage = "written"
            self._outgoing.append((producer, call))
        else:
            self._charge(call, -1)
            self._calls.unsent(call)

    def _collect(self) -> None:
        self._collecting = False
        for _ in range(len(self._results)):
            call, result = self._results.popleft()
            self._charge(call, -1)
            if result is not None and result.outcome == "failed":
                # It may have been deleted.
                self._ready.pop(call.topic, None)
            if call.stage != "written":
                continue
            if result is None:
                self._calls.unsent(call)
            else:
                self._calls.end(call, result)
        self.serve()

    # The rest runs on other threads.

    def _connect(self) -> "Producer":
        # Imported late: most nodes have no Kafka target, and need not hold the client in memory.
        from infra.targets.kafka_producer import Producer

        return Producer(self._settings)

    def _produce(
        self, outgoing: list[tuple["Producer", KafkaCall]], loop: asyncio.AbstractEventLoop
    ) -> None:
        for producer, call in outgoing:
            done = partial(self._done, loop, call)
            # For a topic that has gone, each `send` would block the thread that all tenants share.
            if call.stage == "written" and call.topic in self._ready:
                producer.send(call.topic, call.dispatch, call.await_report, done)
            else:
                done(None)

    def _done(
        self, loop: asyncio.AbstractEventLoop, call: KafkaCall, result: Result | None
    ) -> None:
        self._results.append((call, result))
        if not self._collecting:
            self._collecting = True
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._collect)
