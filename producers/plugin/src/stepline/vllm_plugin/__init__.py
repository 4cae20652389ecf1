"""The entry point that vLLM calls in each of its processes."""

import dataclasses
import functools
import importlib

from stepline import settings
from stepline.foreign import WorkerWrapper
from stepline.messages import describe, warn_once
from stepline.vllm_plugin.batches import REQUIRED_FIELDS
from stepline.vllm_plugin.hooks import WorkerHooks


def register() -> None:
    """Only patches. A process may yet fork, so threads, sockets and CUDA come after warm-up."""
    # A stage of `stepline profile` marks wider steps itself.
    if settings.is_disabled() or settings.is_profiled():
        return
    try:
        wrapper_class = importlib.import_module("vllm.v1.worker.worker_base").WorkerWrapperBase
        original = wrapper_class.init_device
        if getattr(original, "stepline_hook", False):
            return
        _check_scheduler_output()
    except Exception as error:
        _stay_out(error)
        return

    @functools.wraps(original)
    def init_device(wrapper: WorkerWrapper, *args: object, **kwargs: object) -> object:
        result = original(wrapper, *args, **kwargs)
        try:
            if hasattr(type(wrapper), "execute_model_ray"):
                raise LookupError("its Ray executor bypasses the worker; use the mp executor")
            WorkerHooks.install(wrapper.worker)
        except Exception as error:
            _stay_out(error)
        return result

    vars(init_device)["stepline_hook"] = True
    wrapper_class.init_device = init_device


def _check_scheduler_output() -> None:
    module = importlib.import_module("vllm.v1.core.sched.output")
    for class_name, required in REQUIRED_FIELDS.items():
        present = {field.name for field in dataclasses.fields(getattr(module, class_name))}
        if missing := sorted(required - present):
            raise LookupError(f"{class_name} lacks {', '.join(missing)}")


def _stay_out(error: Exception) -> None:
    warn_once(
        f"this vLLM is not one that the plugin knows, so nothing is recorded ({describe(error)})"
    )
