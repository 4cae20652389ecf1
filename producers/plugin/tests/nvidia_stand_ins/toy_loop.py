"""For tests only: a chunked prefill, a mixed step and decodes, that go wrong when told to.

The file in TOY_FAULT, if it exists, holds `STAGE FAULT`. Each start is noted in TOY_STARTS.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import fake_cuda
import stepline

# Prefill and decode tokens.
STEPS = [(16, 0), (16, 0), (5, 1), *[(0, 2)] * 5]


def kernels(prefill, decode):
    return ["embed", *["flash"] * bool(prefill), *["paged"] * bool(decode), "sample"]


def main():
    stage = Path(os.environ["STEPLINE_STAGE"]).parent.name
    with open(os.environ["TOY_STARTS"], "a") as starts:
        print(stage, file=starts)
    told = Path(os.environ["TOY_FAULT"])
    where, fault = told.read_text().split() if told.exists() else (stage, None)
    fault = fault if where == stage else None
    print("logging in with", os.environ.get("HF_TOKEN"))
    fake_cuda.launch("load_weights")
    for repeat in [0] if "--once" in sys.argv else stepline.repeats():
        kv_tokens = 0
        for index, (prefill, decode) in enumerate(STEPS[: -1 if fault == "short" else None]):
            kv_tokens += prefill + decode + (fault == "shape" and index == 4)
            with stepline.step(
                prefill_tokens=prefill, decode_tokens=decode, requests=2, kv_tokens=kv_tokens
            ):
                for name in kernels(prefill, decode):
                    fake_cuda.launch("other" if fault == "kernels" else name)
                if (repeat, index) == (1, 4):
                    go_wrong(fault)
        stepline.output([1, 2, 4 if fault == "outputs" else 3])


def go_wrong(fault):
    if fault == "raise":
        raise MemoryError("out of GPU memory")
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "hang":
        child = subprocess.Popen(["sleep", "300"], start_new_session=True)
        Path(os.environ["TOY_FAULT"] + ".pids").write_text(f"{os.getpid()} {child.pid}")
        child.wait()


main()
