"""python -m stepline_operators DEVICE: a line of JSON in for each case, and one out.

The first line out has the `machine`, or a `refusal`. All else that is printed goes to stderr.
"""

import json
import os
import queue
import signal
import sys
import threading
from typing import Any, TextIO

# Marks an answer, as Python may print before this module runs.
PREFIX = "stepline-operators "


def listen(source: TextIO, requests: "queue.Queue[str]") -> None:
    for line in source:
        requests.put(line)
    # The driver is done or dead, and a hung kernel must not keep the GPU.
    os._exit(0)


def main() -> None:
    source, answers = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # Ctrl-C reaches the driver too, which would take this process's end for a crash.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # FlashInfer compiles with the ninja that pip put beside this Python.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    requests: queue.Queue[str] = queue.Queue()
    threading.Thread(target=listen, args=(source, requests), daemon=True).start()

    def answer(fields: dict[str, Any]) -> None:
        print("\n" + PREFIX + json.dumps(fields), file=answers, flush=True)

    try:
        from .runner import Runner, open_device

        runner = Runner(open_device(sys.argv[1]))
    except ImportError as error:
        answer({"refusal": f"{error}; name a Python that has PyTorch with --python"})
        return
    except Exception as error:
        answer({"refusal": str(error)})
        return
    answer({"machine": runner.machine([])})
    while True:
        request = json.loads(requests.get())
        print("case", request["id"], file=sys.stderr, flush=True)
        answer(runner.run(request))


if __name__ == "__main__":
    main()
    # Python would wait at exit for the listener's file.
    os._exit(0)
