"""The GPU that the program uses: through PyTorch where that has it, or else through the driver."""

import ctypes
import os
import sys
from typing import Any

from stepline.foreign import TorchCuda
from stepline.profiling import StageError

_NO_CONTEXT = (3, 201)


def torch_cuda() -> TorchCuda:
    """None until PyTorch has started CUDA. Nothing here starts it."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


class Device:
    def __init__(self) -> None:
        self._driver: ctypes.CDLL | None = None

    def synchronize(self) -> bool:
        """False if there was no GPU to wait for."""
        if (cuda := torch_cuda()) is None:
            return self._call("cuCtxSynchronize")
        cuda.synchronize()
        return True

    def start_profiler(self) -> None:
        if (cuda := torch_cuda()) is not None:
            cuda.profiler.start()
        elif not self._call("cuProfilerStart"):
            raise StageError("the program has not used CUDA by the end of its warm-up")

    def stop_profiler(self) -> None:
        if (cuda := torch_cuda()) is not None:
            cuda.profiler.stop()
        else:
            self._call("cuProfilerStop")

    def describe(self) -> dict[str, Any]:
        if (cuda := torch_cuda()) is None:
            return {"gpu_name": None, "gpu_uuid": None}
        properties = cuda.get_device_properties(cuda.current_device())
        uuid = getattr(properties, "uuid", None)
        return {"gpu_name": properties.name, "gpu_uuid": None if uuid is None else str(uuid)}

    def _call(self, name: str) -> bool:
        """False if this thread has no CUDA context."""
        if self._driver is None:
            try:
                self._driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD | os.RTLD_NOW)
            except OSError:
                return False
        status = getattr(self._driver, name)()
        if status and status not in _NO_CONTEXT:
            raise StageError(f"{name} failed with CUDA error {status}")
        return not status
