"""Who a worker is: the fields of HELLO that name its engine and rank."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from stepline.messages import describe, warn_once

_MAX_TEXT = 512
_agreements: Counter[str] = Counter()


@dataclass(frozen=True)
class Identity:
    engine: str
    name: str
    rank: int = 0
    world_size: int = 1
    details: dict[str, str] = field(default_factory=dict)
    model: dict[str, object] | None = None


# Asked on the background thread until it answers, and told whether a step has ended yet.
Identify = Callable[[bool], Identity | None]


def printable(text: object) -> str:
    """Short, and valid as UTF-8, which a path or a variable need not be."""
    return str(text)[:_MAX_TEXT].encode(errors="replace").decode()


def random_engine() -> str:
    return os.urandom(8).hex()


def agreed_engine(group: str) -> str | None:
    """One id for all the ranks that ask with the same `group`; None if there is no way.

    The first to ask leaves its proposal in torch.distributed's key-value store. Unlike a
    collective, this waits for no peer, so a rank without the plugin holds nobody up.
    """
    distributed = sys.modules.get("torch.distributed")
    try:
        if distributed is None or not distributed.is_available():
            return None
        if not distributed.is_initialized():
            return None
        # torchrun's store outlives its restarts, and a process may run one engine after another.
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        _agreements[group] += 1
        key = f"stepline/{group}/{attempt}/{_agreements[group]}"
        store = distributed.distributed_c10d._get_default_store()
        return bytes(store.compare_set(key, "", random_engine())).decode()
    except Exception as error:
        warn_once(f"torch.distributed's store gave no engine id ({describe(error)})")
        return None
