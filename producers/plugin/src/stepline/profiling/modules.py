"""Marks each call of a PyTorch module with a range, named by its place in the model."""

import sys
from collections.abc import Callable
from typing import Any

from stepline.profiling import StageError

Module = Any


def mark(push: Callable[[str], object], pop: Callable[[], object]) -> None:
    """From now on. vLLM's own setting for this does nothing in 0.36."""
    torch = sys.modules.get("torch")
    if torch is None:
        raise StageError("--layerwise-nvtx needs a program that uses PyTorch")
    paths: dict[int, str] = {}

    def enter(module: Module, _inputs: object) -> None:
        if id(module) not in paths:
            root = type(module).__name__
            for path, inner in module.named_modules(prefix=root):
                paths.setdefault(id(inner), path)
        push(paths[id(module)])

    def leave(_module: Module, _inputs: object, _output: object) -> None:
        pop()

    torch.nn.modules.module.register_module_forward_pre_hook(enter)
    torch.nn.modules.module.register_module_forward_hook(leave, always_call=True)
