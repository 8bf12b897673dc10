"""The way to Kafka targets. The client blocks, so threads call it and the loop keeps the books."""

import asyncio
from collections import Counter, deque
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.ports import Listener
from commands.fairness.fair_queue import FairQueue
from domain.errors import Unavailable
from domain.job.target import KafkaTarget
from domain.run.attempt import Result, storable
from infra.settings import Settings
from infra.targets.calls import Call, Calls

if TYPE_CHECKING:
    from infra.targets.kafka.producer import Producer

# The client buffers without limit, so the bound is here: in bytes, with a charge for each record
# that also keeps the queue in front of a newcomer short.
_BUFFER = 32 * 1024 * 1024
_RECORD_CHARGE = 16 * 1024
# Tenants take turns at the threads that set up topics. A tenant has one turn at a time.
_SET_UP_THREADS = 4
_TOPICS_PER_TURN = 20


class KafkaCall(Call, kw_only=True, eq=False, gc=False):
    topic: str  # its usual name
    await_report: bool


class KafkaSender:
    def __init__(self, settings: Settings, calls: Calls) -> None:
        self._settings = settings
        self._calls = calls
        self._waiting: FairQueue[str, KafkaCall] = FairQueue()
        self._free = _BUFFER
        self._held: Counter[str] = Counter()
        self._producer: asyncio.Future[Producer] | None = None
        # By usual name, the name in Kafka of each topic that is set up.
        self._ready: dict[str, str] = {}
        # By tenant, the topics to set up, oldest first, with the calls that wait for each.
        self._pending: dict[str, dict[str, dict[KafkaCall, None]]] = {}
        self._set_ups: dict[str, asyncio.Task[None]] = {}
        self._set_up_threads = ThreadPoolExecutor(
            _SET_UP_THREADS, thread_name_prefix="kafka-set-up"
        )
        self._send_thread = ThreadPoolExecutor(1, thread_name_prefix="kafka-send")
        self._outgoing: list[tuple[str, KafkaCall]] = []
        self._results: deque[tuple[KafkaCall, Result | None]] = deque()
        self._collecting = False

    def prepare(self, dispatch: Dispatch, target: KafkaTarget, listener: Listener) -> Call:
        if not self._settings.kafka_servers:
            raise Unavailable(
                "the target is a Kafka topic, but this node has no Kafka:"
                " the operator must set TICKWELL_KAFKA_SERVERS"
            )
        topic = self._settings.target_topic_prefix(dispatch.tenant) + target.topic
        if topic not in self._ready:
            self._calls_awaiting(dispatch.tenant, topic)
        return KafkaCall(dispatch, listener, self, topic=topic, await_report=target.await_report)

    def enqueue(self, call: Call) -> None:
        assert isinstance(call, KafkaCall)
        self._waiting.put(call.dispatch.tenant, call)

    def serve(self) -> None:
        """Start as many waiting calls as the buffer has room for."""
        while call := self._waiting.take(self._has_room):
            self._charge(call, 1)
            self._calls.start(call, monotonic())
            if call.topic in self._ready:
                self._write(call, self._ready[call.topic])
            else:
                self._calls_awaiting(call.dispatch.tenant, call.topic)[call] = None
        if self._outgoing:
            assert self._producer is not None
            outgoing, self._outgoing = self._outgoing, []
            loop = asyncio.get_running_loop()
            self._send_thread.submit(self._produce, self._producer.result(), outgoing, loop)

    def withdraw(self, call: Call) -> None:
        # A written record keeps its room in the buffer until the client is done with it.
        assert isinstance(call, KafkaCall)
        if call.stage == "waiting":
            self._waiting.remove(call.dispatch.tenant, call)
        elif call.stage == "started":
            self._pending.get(call.dispatch.tenant, {}).get(call.topic, {}).pop(call, None)
            self._charge(call, -1)

    async def close(self) -> None:
        for task in self._set_ups.values():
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

    def _calls_awaiting(self, tenant: str, topic: str) -> dict[KafkaCall, None]:
        """The calls that go once the topic is set up, which this asks for if need be."""
        if tenant not in self._pending:
            self._pending[tenant] = {}
            self._set_ups[tenant] = asyncio.create_task(self._set_up_pending(tenant))
        return self._pending[tenant].setdefault(topic, {})

    async def _set_up_pending(self, tenant: str) -> None:
        pending = self._pending[tenant]
        while pending:
            found = await self._set_up(tenant, list(islice(pending, _TOPICS_PER_TURN)))
            for topic, name in found.items():
                if isinstance(name, str):
                    self._ready[topic] = name
                self._continue_calls(list(pending.pop(topic)), name)
            self.serve()
        del self._pending[tenant], self._set_ups[tenant]

    async def _set_up(self, tenant: str, topics: list[str]) -> Mapping[str, str | Exception]:
        loop = asyncio.get_running_loop()
        if self._producer is None or (self._producer.done() and self._producer.exception()):
            self._producer = loop.run_in_executor(self._set_up_threads, self._connect)
        try:
            producer = await asyncio.shield(self._producer)
            return await loop.run_in_executor(self._set_up_threads, producer.set_up, tenant, topics)
        except Exception as error:
            return dict.fromkeys(topics, error)

    def _continue_calls(self, calls: list[KafkaCall], name: str | Exception) -> None:
        """Write the calls that waited for a topic, or fail them if it could not be set up."""
        for call in calls:
            # A listener may withdraw calls while these are gone through.
            if call.stage != "started":
                continue
            if isinstance(name, str):
                self._write(call, name)
            else:
                self._charge(call, -1)
                error = storable(f"could not reach the topic {call.topic}: {name}")
                self._calls.end(call, Result("failed", error))

    def _write(self, call: KafkaCall, name: str) -> None:
        if call.may_be_written():
            call.stage = "written"
            self._outgoing.append((name, call))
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
        from infra.targets.kafka.producer import Producer

        return Producer(self._settings)

    def _produce(
        self,
        producer: "Producer",
        outgoing: list[tuple[str, KafkaCall]],
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        for name, call in outgoing:
            done = partial(self._done, loop, call)
            # After one record has failed, the topic's others go back until it is set up again.
            if call.stage == "written" and call.topic in self._ready:
                producer.send(
                    name,
                    call.dispatch,
                    done,
                    await_report=call.await_report,
                    is_renamed=name != call.topic,
                )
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
