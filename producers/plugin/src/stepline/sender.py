"""The background thread: turns finished steps into frames, and keeps the link going."""

import contextlib
import os
import select
import signal
import socket
import threading
import time

from stepline import clock, frames
from stepline.captures import Captures
from stepline.clock import MILLISECOND_NS, SECOND_NS, now_ns
from stepline.collector import DETACHED
from stepline.frames import CAPTURED, TRANSITION
from stepline.gpu import Gpu
from stepline.identity import Identify, Identity, printable
from stepline.link import Link
from stepline.messages import describe, warn_once
from stepline.settings import Settings
from stepline.step_queue import Step, StepQueue

_TICK_NS = 100 * MILLISECOND_NS
# Each step until the collector stops is a slow one, so the end of a capture is watched closely.
_CAPTURE_TICK_NS = 10 * MILLISECOND_NS
_PROGRESS_EVERY_NS = SECOND_NS
_WAIT_FOR_SAMPLING_NS = 5 * SECOND_NS
_WAIT_FOR_GPU_NS = 60 * SECOND_NS
_EXIT_WAIT_FOR_GPU_NS = 400 * MILLISECOND_NS
_EXIT_WAIT_NS = 900 * MILLISECOND_NS
_STEPS_FRAME_BYTES = 64 << 10


class Sender:
    def __init__(
        self,
        settings: Settings,
        queue: StepQueue,
        gpu: Gpu,
        identify: Identify,
    ) -> None:
        self.captures = Captures(queue, gpu, settings.schedule, self.wake)
        self.link = Link(settings, self.captures.order_from_agent, self._on_lost)
        self.abandoned_steps = 0
        self._queue = queue
        self._gpu = gpu
        self._identify = identify
        self._identity: Identity | None = None
        self._steps_before_ns = 0
        self._connect_ns = 0
        self._progress_ns = 0
        self._reported: tuple[object, str] | None = None
        self._closing_ns = 0
        self._asleep = False
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="stepline", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        with contextlib.suppress(OSError):
            self._bell.send(b"\0", socket.MSG_NOSIGNAL)

    def hurry(self) -> None:
        """Wakes the thread once a sleep. Each brief release of the GIL restarts its wait for it."""
        if self._asleep:
            self._asleep = False
            self.wake()

    def finish(self, wait_s: float) -> None:
        self._closing_ns = self._closing_ns or now_ns()
        self.wake()
        self._thread.join(wait_s)

    def close_descriptors(self) -> None:
        self.link.disconnect()
        self._bell.close()
        self._alarm.close()

    def _run(self) -> None:
        try:
            # The program may have restored their default action, which kills it.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGPIPE, signal.SIGXFSZ})
            while not self._closing_ns:
                tick_ns = now_ns()
                self._tick(tick_ns, final=False)
                self._wait(tick_ns + (_CAPTURE_TICK_NS if self.captures.running else _TICK_NS))
            self._flush()
        except Exception as error:
            warn_once(f"recording has stopped ({describe(error)})")
            self.captures.abort()
        finally:
            self.close_descriptors()

    def _flush(self) -> None:
        while now_ns() - self._closing_ns < _EXIT_WAIT_FOR_GPU_NS and self._awaits_gpu():
            time.sleep(0.002)
        self.captures.cut(only_from_agent=False)
        self._tick(now_ns(), final=True)
        deadline_ns = self._closing_ns + _EXIT_WAIT_NS
        link = self.link
        while link.descriptor is not None and link.backlog_bytes and now_ns() < deadline_ns:
            self._poll(deadline_ns)

    def _awaits_gpu(self) -> bool:
        steps = self._queue.steps
        if not steps:
            return False
        if not self._gpu.prepare():
            return True
        begin, end = steps[-1].begin_event, steps[-1].end_event
        return end is not None and not self._gpu.have_passed(begin, end)

    def _tick(self, tick_ns: int, *, final: bool) -> None:
        # Not at every wake-up: an agent that hangs up at once would keep this thread spinning.
        if self.link.descriptor is None and (final or tick_ns - self._connect_ns >= _TICK_NS):
            self._connect(tick_ns)
        self.captures.before_steps(tick_ns)
        if self._queue.steps:
            self._move_steps(tick_ns, final)
        self.captures.after_steps(self.link, tick_ns, final=final)
        self._add_progress(final)
        self.link.send()

    def _wait(self, deadline_ns: int) -> None:
        # At least once, so that a thread that is behind still reads its orders.
        self._asleep = True
        while not self._poll(deadline_ns) and now_ns() < deadline_ns:
            pass
        self._asleep = False

    def _poll(self, deadline_ns: int) -> bool:
        """Serves the link once. Tells whether the thread was woken."""
        poller = select.poll()
        poller.register(self._alarm, select.POLLIN)
        if self.link.descriptor is not None:
            poller.register(self.link.descriptor, self.link.wanted_events())
        woken = False
        for descriptor, events in poller.poll(max(deadline_ns - now_ns(), 0) / MILLISECOND_NS):
            if descriptor == self._alarm.fileno():
                self._alarm.recv(4096)
                woken = True
            elif events == select.POLLOUT:
                self.link.send()
            else:
                self.link.receive()
                woken = True
        return woken

    def _on_lost(self) -> None:
        # A dying agent still listens for a moment, and would take the backlog with it.
        self._connect_ns = now_ns()
        self.captures.cut(only_from_agent=True)

    def _connect(self, tick_ns: int) -> None:
        identity = self._identity = self._identity or self._identify(self._queue.has_ended_a_step())
        if identity is not None:
            self._connect_ns = tick_ns
            hello = {
                "engine": printable(identity.engine),
                "name": printable(identity.name),
                "rank": identity.rank,
                "world_size": identity.world_size,
                "pid": os.getpid(),
                "host": printable(socket.gethostname()),
                "devices": self._gpu.devices,
                "details": identity.details,
                "model": identity.model,
            }
            self.link.connect(frames.json_payload(hello))
            self._progress_ns = 0

    def _move_steps(self, tick_ns: int, final: bool) -> None:
        steps = self._queue.steps
        waiting = len(steps)
        gpu_readable = self._gpu.prepare()
        records: list[bytes] = []
        size_bytes = 0
        send_at_bytes = self.link.limit_bytes // 4
        frame_bytes = min(_STEPS_FRAME_BYTES, send_at_bytes)
        for _ in range(waiting):
            record = self._record(steps[0], tick_ns, gpu_readable, final)
            if record is not None:
                records.append(record)
                size_bytes += len(record)
            elif final:
                self.abandoned_steps += 1
            else:
                break
            self._queue.remove_first()
            if size_bytes >= frame_bytes:
                self.link.add_steps(records)
                if self.link.backlog_bytes >= send_at_bytes:
                    self.link.send()
                records, size_bytes = [], 0
        self.link.add_steps(records)

    def _record(self, step: Step, tick_ns: int, gpu_readable: bool, final: bool) -> bytes | None:
        """None while something about the step is still to be learned."""
        gpu = self._gpu
        host_end_ns = step.host_end_ns
        if not host_end_ns:
            host_end_ns = step.paused_ns
            if not host_end_ns or (tick_ns - host_end_ns < _WAIT_FOR_SAMPLING_NS and not final):
                return None
        begin_event, end_event = step.begin_event, step.end_event
        finished = end_event is None or (gpu_readable and gpu.have_passed(begin_event, end_event))
        if not finished and tick_ns - host_end_ns < _WAIT_FOR_GPU_NS and not final:
            return None
        flags, until_ns = step.flags, 0
        if flags & CAPTURED:
            # With no end event, only the next step's first event shows that the GPU is through.
            provable = gpu.can_tell(step.next_begin_event if end_event is None else end_event)
            answer = self.captures.until_ns(step, tick_ns) if finished and provable else 0
            if answer is None and not final:
                return None
            until_ns = answer or 0
            if not until_ns:
                flags = flags & ~CAPTURED | TRANSITION
        gpu_begin_ns = gpu_end_ns = 0
        if finished and end_event is not None:
            gpu_begin_ns, gpu_end_ns = gpu.take_span_ns(begin_event, end_event, step.begin_ns)
        elif begin_event is not None:
            gpu.recycle(begin_event, end_event)
        return frames.step_record(
            flags,
            step.number,
            step.begin_ns,
            host_end_ns,
            gpu_begin_ns,
            gpu_end_ns,
            until_ns,
            step.counts,
            step.joined,
            step.left,
        )

    def _add_progress(self, final: bool) -> None:
        captures, order = self.captures, self.captures.latest
        capture = None if order is None else (order.id, order.state)
        time_ns = now_ns()
        due = time_ns - self._progress_ns >= _PROGRESS_EVERY_NS or capture != self._reported
        link = self.link
        if not final and (not due or link.holds_progress or link.descriptor is None):
            return
        self._progress_ns, self._reported = time_ns, capture
        steps, before_ns = self._queue.frontier(time_ns)
        self._steps_before_ns = max(self._steps_before_ns, before_ns)
        totals, work_before_ns = captures.promise(time_ns)
        state, message = captures.health()
        progress = {
            "steps": steps,
            "steps_before_ns": self._steps_before_ns,
            "launched": self._queue.launched(),
            "work": totals.work,
            "work_before_ns": work_before_ns,
            "cupti_dropped": totals.cupti_dropped,
            "collector": state,
            "message": message,
            "attached": captures.collector.totals().attachment != DETACHED,
            "captures": captures.collector.starts,
            "capture": None if capture is None else {"id": capture[0], "state": capture[1]},
            "clock_lag_ns": clock.lag_ns(),
            "last": final,
        }
        link.add_progress(frames.json_payload(progress))
