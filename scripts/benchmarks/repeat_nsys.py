"""Repeats the CUDA and NVTX events of an Nsight Systems export."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.jitter import Timeline

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
CALLS = "CUPTI_ACTIVITY_KIND_RUNTIME"
NVTX = "NVTX_EVENTS"
PUSH_POP_RANGE = 59


def repeat(source: Path, target: Path, least_kernels: int, seed: int) -> int:
    """Writes whole copies, each marked as one step, and returns the number of kernels."""
    shutil.copyfile(source, target)
    with closing(sqlite3.connect(target)) as export, export:
        export.row_factory = sqlite3.Row
        tables = _take_events(export)
        if not {KERNELS, CALLS, NVTX} <= tables.keys():
            raise ValueError("it needs kernels, CUDA calls and NVTX ranges")
        rows = [row for events in tables.values() for row in events]
        timeline = Timeline((ns for row in rows for ns in (row["start"], row["end"]) if ns), seed)
        id_span = 1 + max(row.get("correlationId") or 0 for row in rows)
        threads = {call["globalTid"] >> 24: call["globalTid"] for call in tables[CALLS]}.values()
        copies = -(-least_kernels // len(tables[KERNELS]))
        for copy in range(copies):
            moved_ns = timeline.next_copy()
            for table, events in tables.items():
                export.executemany(
                    f"INSERT INTO {table} VALUES ({','.join('?' * len(events[0]))})",
                    (_copy(row, moved_ns, copy * id_span) for row in events),
                )
            step = min(moved_ns.values()), max(moved_ns.values()), f"vllm_step_{copy}"
            export.executemany(
                f"INSERT INTO {NVTX} (start, end, text, globalTid, eventType, domainId)"
                f" VALUES (?, ?, ?, ?, {PUSH_POP_RANGE}, 0)",
                ((*step, thread) for thread in threads),
            )
    return copies * len(tables[KERNELS])


def _take_events(export: sqlite3.Connection) -> dict[str, list[dict[str, int]]]:
    """Empties each table of timed CUDA or NVTX events, and gives its rows."""
    names = export.execute(
        "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.name = 'end'"
        f" AND (t.name GLOB 'CUPTI_ACTIVITY_KIND_*' OR t.name = '{NVTX}')"
    ).fetchall()
    tables = {}
    for (name,) in names:
        if rows := [dict(row) for row in export.execute(f'SELECT * FROM "{name}"')]:
            tables[name] = rows
            export.execute(f'DELETE FROM "{name}"')
    return tables


def _copy(row: dict[str, int], moved_ns: dict[int, int], id_shift: int) -> list[int]:
    copy = row | {key: moved_ns[row[key]] for key in ("start", "end") if row[key]}
    if row.get("correlationId"):
        copy["correlationId"] += id_shift
    return list(copy.values())
