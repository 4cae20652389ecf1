"""For tests only: plays CUDA, and tells whichever tool is attached of each made-up kernel.

`python fake_cuda.py SCRIPT...` runs a PyTorch script on the CPU, with a kernel a leaf module.
STAND_IN_CUDA names the folder of libcuda.so.1, and STEPLINE_CUPTI the fake CUPTI.
"""

import ctypes
import json
import lzma
import os
import runpy
import sys
import time
from pathlib import Path

# Those of the fake CUPTI.
GRID, BLOCK = (2, 3, 4), (32, 5, 6)
KERNEL_NS = 2_000
CONTEXT = "ctx_0x5a"
# Each ends with two immediates, as from Accel-Sim 2.0.
INSTRUCTIONS = (
    "0000 ffffffff 1 R1 MOV 0 0 0 0",
    "0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x7f0000000000 4 0 0",
    "0020 ffffffff 0 EXIT 0 0 0 0",
)

driver = ctypes.CDLL(os.environ["STAND_IN_CUDA"] + "/libcuda.so.1")


def mangled(name):
    return f"_Z{len(name)}{name}Pf"


def tell_nsys(*event):
    if "STAND_IN_NSYS" in os.environ and ctypes.c_int.in_dll(driver, "profiler_on").value:
        with open(os.environ["STAND_IN_NSYS"], "a") as events:
            events.write(json.dumps([os.getpid(), time.time_ns(), *event]) + "\n")


def collector(path):
    cupti = ctypes.CDLL(os.environ["STEPLINE_CUPTI"])
    cupti.fake_launch_kernel.argtypes = [ctypes.c_char_p, ctypes.c_uint64]
    ctypes.CDLL(path).InitializeInjection()

    def launch(name):
        cupti.fake_launch_kernel(mangled(name).encode(), KERNEL_NS)
        cupti.fake_synchronize()

    return launch


def nvbit_tool(path):
    switch = ctypes.c_int.in_dll(ctypes.CDLL(path), "instrumentation_on")
    switch.value = int(os.environ.get("NVBIT_INSTRUMENTATION_ENABLED", 1))
    return switch, Path(os.environ["TRACES_FOLDER"])


def spinlock_tool(path):
    _, folder = nvbit_tool(path)
    if os.environ["SPINLOCK_PHASE"] == "1":
        (folder / "spinlock_detection").mkdir()
        (folder / "spinlock_detection/spinlock_instructions.txt").write_text("# none\n")
    return lambda name: None


def tracer(path):
    switch, folder = nvbit_tool(path)
    folder /= "traces"
    folder.mkdir()
    stats = (folder / f"stats_{CONTEXT}").open("w", buffering=1)
    listed = (folder / f"kernelslist_{CONTEXT}").open("w", buffering=1)
    stats.write(
        "kernel id, kernel mangled name, grid_dimX, grid_dimY, grid_dimZ, #blocks, "
        "block_dimX, block_dimY, block_dimZ, #threads, total_insts, total_reported_insts\n"
    )
    compresses = os.environ.get("TRACE_FILE_COMPRESS") != "0"
    ids = iter(range(1, 1 << 30))

    def launch(name):
        number = next(ids)
        file = f"kernel-{number}-{CONTEXT}.trace{'.xz' if compresses else ''}"
        count = len(INSTRUCTIONS) if switch.value else 0
        if switch.value:
            listed.write(file + "\n")
            text = trace(name, number).encode()
            (folder / file).write_bytes(lzma.compress(text, preset=0) if compresses else text)
        sizes = ", ".join(map(str, (*GRID, 24, *BLOCK, 960)))
        stats.write(f"{file}, {mangled(name)}, {sizes}, {count},{count}\n")

    return launch


def trace(name, number):
    header = {
        "kernel name": mangled(name),
        "kernel id": number,
        "grid dim": str(GRID).replace(" ", ""),
        "block dim": str(BLOCK).replace(" ", ""),
        "shmem": 0,
        "nregs": 8,
        "binary version": 90,
        "cuda stream id": 0,
        "shmem base_addr": "0x00007fd194000000",
        "local mem base_addr": "0x00007fd192000000",
        "nvbit version": "1.7.6",
        "accelsim tracer version": 5,
        "enable lineinfo": 0,
    }
    lines = [f"-{key} = {value}" for key, value in header.items()]
    return "\n".join([*lines, "", *(f"0 0 0 0 {one}" for one in INSTRUCTIONS), ""])


def attach():
    path = os.environ.get("CUDA_INJECTION64_PATH")
    if path is None:
        return lambda name: tell_nsys("kernel", name)
    tools = {"tracer_tool.so": tracer, "spinlock_tool.so": spinlock_tool}
    return tools.get(os.path.basename(path), collector)(path)


launch = attach()


def on_module(module, inputs, output):
    """As libraries do, it picks another kernel for a single token than for many."""
    if next(module.children(), None) is None and getattr(output, "ndim", 0) == 3:
        launch(type(module).__name__ + ("_one" if output.shape[1] == 1 else "_many"))


if __name__ == "__main__":
    import torch

    sys.modules["fake_cuda"] = sys.modules[__name__]
    torch.nn.modules.module.register_module_forward_hook(on_module)
    sys.argv.pop(0)
    runpy.run_path(sys.argv[0], run_name="__main__")
