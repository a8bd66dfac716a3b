"""Which device wheel suits which GPUs. A wheel is a dictionary with a `label`, and the `gpus` it serves."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .gpus import Gpu

    Wheel = dict[str, Any]

VARIABLE = "ROCWHEEL_DEVICE"


def fit(wheel: Wheel, gpus: list[Gpu]) -> tuple[list[bool], int, list[bool], int]:
    """A graphics card counts for more than a GPU inside the CPU. Of each kind, programs use the first."""
    cards = [gpu.name in wheel["gpus"] for gpu in gpus if not gpu.is_integrated]
    others = [gpu.name in wheel["gpus"] for gpu in gpus if gpu.is_integrated]
    return cards[:1], sum(cards), others[:1], sum(others)


def best_for(gpus: list[Gpu], wheels: list[Wheel]) -> Wheel | None:
    """Of those that fit equally well, the one with the fewest GPUs."""
    serving = [wheel for wheel in wheels if any(gpu.name in wheel["gpus"] for gpu in gpus)]
    return max(serving, key=lambda wheel: (fit(wheel, gpus), -len(wheel["gpus"])), default=None)


def named(name: str, wheels: list[Wheel]) -> Wheel | None:
    """The wheel with this label, or else the narrowest for the GPU of this name."""
    wanted = name.strip().lower().replace("+", "-").replace(".", "-").replace("_", "-").split(":")[0]
    matching = [wheel for wheel in wheels if wanted == wheel["label"] or wanted in wheel["gpus"]]
    return min(matching, key=lambda wheel: (wheel["label"] != wanted, len(wheel["gpus"])), default=None)
