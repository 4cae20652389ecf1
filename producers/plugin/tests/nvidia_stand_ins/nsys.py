"""For tests only: `nsys profile`, over fake_cuda.py. Like nsys, it keeps the environment."""

import json
import os
import sqlite3
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

HELP = "--trace= --capture-range= --capture-range-end= --cuda-graph-trace= --export= --output="
GRID, BLOCK, KERNEL_NS = (2, 3, 4), (32, 5, 6), 2_000
SCHEMA = """
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE META_DATA_CAPTURE (name TEXT, value TEXT);
CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId, globalPid,
  demangledName, mangledName, gridX, gridY, gridZ, blockX, blockY, blockZ);
"""


def export(path, events, printed):
    database = sqlite3.connect(path)
    database.executescript(SCHEMA)
    strings, ranges = {printed: 0}, {}

    def add(table, *row):
        database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)

    def key(text):
        return strings.setdefault(text, len(strings))

    start_ns = events[0][1] - 1000 if events else 0
    add("TARGET_INFO_SESSION_START_TIME", start_ns)
    for number, (pid, time_ns, kind, text) in enumerate(events):
        at_ns, process = time_ns - start_ns, pid << 24
        if kind == "push":
            ranges.setdefault(pid, []).append((at_ns, text))
        elif kind == "pop":
            begin_ns, name = ranges[pid].pop()
            add("NVTX_EVENTS", begin_ns, at_ns, 59, name, process + 1)
        else:
            call = (at_ns, at_ns + 500, process + 1, number, key("cudaLaunchKernel_v7000"))
            add("CUPTI_ACTIVITY_KIND_RUNTIME", *call)
            names = key(f"{text}(float*)"), key(f"_Z{len(text)}{text}Pf")
            run = (at_ns + 1000, at_ns + 1000 + KERNEL_NS, 0, 7, number, process)
            add("CUPTI_ACTIVITY_KIND_KERNEL", *run, *names, *GRID, *BLOCK)
    for text, number in strings.items():
        add("StringIds", number, text)
    for name, value in os.environ.items():
        add("META_DATA_CAPTURE", "PROCESS_0:ENVIRONMENT_VARIABLE", f'{name}="{value}"')
    database.commit()


def main(arguments):
    if arguments == ["profile", "--help"]:
        print(HELP)
        return 0
    flags = list(takewhile(lambda word: word.startswith("--"), arguments[1:]))
    output = dict(flag.split("=", 1) for flag in flags)["--output"]
    log = Path(output + ".events")
    log.touch()
    environment = {**os.environ, "STAND_IN_NSYS": str(log)}
    ended = subprocess.run(arguments[1 + len(flags) :], env=environment, stdout=subprocess.PIPE)
    events = [json.loads(line) for line in log.read_text().splitlines()]
    Path(output + ".nsys-rep").write_text(str(os.environ))
    export(output + ".sqlite", events, ended.stdout.decode())
    return ended.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
