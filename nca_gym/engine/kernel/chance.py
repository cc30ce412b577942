"""Random masks as a hash of seed, step and place, so that no order of work can change them.

The functions use only int64 arithmetic. They run in the kernel on integers and in the dense rule on tensors.
"""

from typing import Any

from numba.extending import register_jitable

FIRE, DROP = 0, 1  # independent streams
_BITS = 2**32 - 1


@register_jitable
def _mix(bits: Any) -> Any:
    bits = ((bits ^ (bits >> 16)) * 0x21F0AAAD) & _BITS
    bits = ((bits ^ (bits >> 15)) * 0x735A2D97) & _BITS
    return bits ^ (bits >> 15)


@register_jitable
def step_key(seed: Any, time: Any, stream: int) -> Any:
    return _mix((_mix(_mix(seed & _BITS) ^ (seed >> 32)) + 2 * time + stream) & _BITS)


@register_jitable
def happens(key: Any, x: Any, y: Any, probability: float) -> Any:
    return _mix(key ^ (y << 16) ^ x) < int(probability * 2**32)
