"""Sends calls to Kafka targets.

The Kafka client blocks, so it is used from threads, while the event loop tracks the calls.
"""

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
from domain.job.definition import Payload
from domain.job.target import KafkaTarget
from domain.run.attempt import Result, storable
from infra.settings import Settings
from infra.targets.calls import Calls
from infra.targets.target_sender import Call

if TYPE_CHECKING:
    from infra.targets.kafka.producer import Producer

# The Kafka client buffers without limit, so the bytes that it is given are bounded here. Each
# record is charged a fixed amount besides its payload, so that few are ahead of another tenant's.
_BUFFER = 32 * 1024 * 1024
_RECORD_CHARGE = 16 * 1024
# Topics are found or created on these threads, in batches. A tenant has one batch at a time.
_SET_UP_THREADS = 4
_TOPICS_PER_BATCH = 20


class KafkaCall(Call, kw_only=True, eq=False, gc=False):
    """A call that produces one record."""

    # The topic's usual name. Its name in Kafka differs if the usual one clashes with another's.
    topic: str
    await_report: bool


class KafkaSender:
    """The `TargetSender` for Kafka. Tenants share one producer, and are served round-robin."""

    needs_ticking = False

    def __init__(self, settings: Settings, calls: Calls) -> None:
        self._settings = settings
        self._calls = calls
        self._waiting: FairQueue[str, KafkaCall] = FairQueue()
        self._free = _BUFFER
        self._held: Counter[str] = Counter()
        self._producer: asyncio.Future[Producer] | None = None
        # The name in Kafka of each topic that is set up, by its usual name.
        self._ready: dict[str, str] = {}
        # Each topic's tenant's signing secret. It changes if the tenant and its topics are erased.
        self._secrets: dict[str, tuple[str, ...]] = {}
        # Each tenant's topics that must be set up, oldest first, with the calls that wait for them.
        self._pending: dict[str, dict[str, dict[KafkaCall, None]]] = {}
        self._set_ups: dict[str, asyncio.Task[None]] = {}
        self._set_up_threads = ThreadPoolExecutor(
            _SET_UP_THREADS, thread_name_prefix="kafka-set-up"
        )
        self._send_thread = ThreadPoolExecutor(1, thread_name_prefix="kafka-send")
        self._outgoing: list[tuple[str, KafkaCall]] = []
        self._results: deque[tuple[KafkaCall, Result | None]] = deque()
        self._collecting = False

    def prepare(self, dispatch: Dispatch, target: KafkaTarget, listener: Listener) -> KafkaCall:
        """Starts to find or create the topic, so that it is ready when the call is due."""
        if not self._settings.kafka_servers:
            raise Unavailable(
                "the target is a Kafka topic, but this node has no Kafka:"
                " the operator must set TICKWELL_KAFKA_SERVERS"
            )
        topic = self._settings.target_topic_prefix(dispatch.tenant) + target.topic
        if self._secrets.get(topic) != (secret := dispatch.signing_secrets[:1]):
            self._secrets[topic] = secret
            self._ready.pop(topic, None)
        if topic not in self._ready:
            self._calls_awaiting(dispatch.tenant, topic)
        return KafkaCall(dispatch, listener, self, topic=topic, await_report=target.await_report)

    def drop(self, call: KafkaCall) -> None:
        """Does nothing, since a prepared call holds no resource."""

    def enqueue(self, calls: list[KafkaCall]) -> None:
        for call in calls:
            self._waiting.put(call.dispatch.tenant, call)

    def serve(self) -> None:
        """Starts as many waiting calls as fit in the buffer."""
        while call := self._waiting.take(self._is_within_share):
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

    def withdraw(self, call: KafkaCall) -> None:
        """Stops a call. A written one is charged to the buffer until the client is done with it."""
        if call.state == "waiting":
            self._waiting.remove(call.dispatch.tenant, call)
        elif call.state == "started":
            self._pending.get(call.dispatch.tenant, {}).get(call.topic, {}).pop(call, None)
            self._charge(call, -1)

    def mask_secrets(self, result: Result, target: KafkaTarget, payload: Payload) -> Result:
        """Returns the result as it is, since a broker echoes nothing of a record."""
        return result

    def tick(self, now: float) -> None:
        self.serve()

    async def close(self) -> None:
        for task in self._set_ups.values():
            task.cancel()
        for threads in (self._set_up_threads, self._send_thread):
            threads.shutdown(wait=False, cancel_futures=True)
        if self._producer is not None:
            (producer,) = await asyncio.gather(self._producer, return_exceptions=True)
            if not isinstance(producer, BaseException):
                await asyncio.to_thread(producer.close)

    def _is_within_share(self, tenant: str) -> bool:
        """Whether the tenant holds less of the buffer than is still free."""
        return self._held[tenant] < self._free

    def _charge(self, call: KafkaCall, sign: int) -> None:
        """Charges the call's record to the buffer, or with a `sign` of -1 refunds it."""
        tenant = call.dispatch.tenant
        size = sign * (_RECORD_CHARGE + len(call.dispatch.payload))
        self._free -= size
        self._held[tenant] += size
        if not self._held[tenant]:
            del self._held[tenant]

    def _calls_awaiting(self, tenant: str, topic: str) -> dict[KafkaCall, None]:
        """Returns the calls that wait for a topic, and starts its set-up if that is needed."""
        if tenant not in self._pending:
            self._pending[tenant] = {}
            self._set_ups[tenant] = asyncio.create_task(self._set_up_pending(tenant))
        return self._pending[tenant].setdefault(topic, {})

    async def _set_up_pending(self, tenant: str) -> None:
        pending = self._pending[tenant]
        while pending:
            found = await self._set_up(tenant, list(islice(pending, _TOPICS_PER_BATCH)))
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
        """Writes the calls that waited for a topic, or fails them if it could not be set up."""
        for call in calls:
            # A listener may have withdrawn this call while it was told about an earlier one.
            if call.state != "started":
                continue
            if isinstance(name, str):
                self._write(call, name)
            else:
                self._charge(call, -1)
                error = storable(f"could not reach the topic {call.topic}: {name}")
                self._calls.end(call, Result("failed", error))

    def _write(self, call: KafkaCall, name: str) -> None:
        if call.may_be_written():
            call.state = "written"
            self._outgoing.append((name, call))
        else:
            self._charge(call, -1)
            self._calls.unsent(call)

    def _collect(self) -> None:
        """Reports the results that other threads have queued. None stands for an unsent call."""
        self._collecting = False
        for _ in range(len(self._results)):
            call, result = self._results.popleft()
            self._charge(call, -1)
            if result is not None and result.outcome == "failed":
                # The topic may have been deleted, so the next call sets it up again.
                self._ready.pop(call.topic, None)
            if call.state != "written":
                continue
            if result is None:
                self._calls.unsent(call)
            else:
                self._calls.end(call, result)
        self.serve()

    # The methods below run on other threads.

    def _connect(self) -> "Producer":
        # The import is late because most nodes have no Kafka target, and can save its memory.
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
            # After one record has failed, the topic's other calls are relinquished.
            if call.state == "written" and call.topic in self._ready:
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
