"""A stand-in for an engine: at each step it sends one token to every open chat stream.

It prints its URL. GET /gaps gives the gaps that it has made since the last such request.
"""

import asyncio
import json
import statistics
import sys
import time
from typing import cast

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def _event(data: str) -> bytes:
    body = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(body), body)


def _chunk(delta: dict[str, str], finish: str | None = None, **more: object) -> bytes:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
    fields = {"id": "chatcmpl-" + "0" * 32, "object": "chat.completion.chunk", "created": 0}
    return _event(json.dumps({**fields, "model": "paced", "choices": [choice], **more}))


_TOKEN = _chunk({"content": " word"})


class Engine:
    def __init__(self) -> None:
        self.streams: set[Connection] = set()
        self.gaps_ns: list[int] = []
        self.most_streams = 0

    async def run(self, step_s: float) -> None:
        while True:
            began = time.monotonic()
            self.most_streams = max(self.most_streams, len(self.streams))
            for stream in list(self.streams):
                stream.send_token()
            await asyncio.sleep(began + step_s - time.monotonic())

    def take_gaps(self) -> bytes:
        cuts = statistics.quantiles(self.gaps_ns, n=100, method="inclusive")
        figures = {"p50_ns": cuts[49], "p99_ns": cuts[98], "most_streams": self.most_streams}
        self.gaps_ns, self.most_streams = [], 0
        return json.dumps(figures).encode()


class Connection(asyncio.Protocol):
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.received = b""
        self.wanted = self.sent = self.last_ns = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.engine.streams.discard(self)

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, found, body = self.received.partition(b"\r\n\r\n")
        if found and head.startswith(b"GET"):
            gaps = self.engine.take_gaps() if head.startswith(b"GET /gaps ") else b""
            self.transport.write(b"HTTP/1.0 200 OK\r\n\r\n" + gaps)
            self.transport.close()
        elif found and len(body) == int(head.lower().split(b"content-length:")[1].split()[0]):
            self.received = b""
            self.wanted, self.sent = json.loads(body)["max_tokens"], 0
            self.transport.write(_HEAD + _chunk({"role": "assistant", "content": ""}))
            self.engine.streams.add(self)

    def send_token(self) -> None:
        now_ns = time.monotonic_ns()
        self.transport.write(_TOKEN)
        if self.sent:
            self.engine.gaps_ns.append(now_ns - self.last_ns)
        self.last_ns = now_ns
        self.sent += 1
        if self.sent == self.wanted:
            self.engine.streams.discard(self)
            usage = {"prompt_tokens": 1, "completion_tokens": self.sent}
            self.transport.write(
                _chunk({}, "length", usage=usage) + _event("[DONE]") + b"0\r\n\r\n"
            )


async def serve(step_s: float) -> None:
    engine = Engine()
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(engine), "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await engine.run(step_s)


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1]) / 1e3))
