"""Choosing thresholds that are easy to read, and that act as they read.

A float32 sensor's 1.2 is 1.20000005, and its space may not say that it is float32. It would then
fail `obs <= 1.2`, so a threshold keeps off the values that a sensor takes.
"""

import math
from collections.abc import Iterator

import numpy as np

_MOST_LEVELS = 10_000  # finer decimals are mere rounding, as after a normaliser is undone


def roundest(low: float, high: float) -> float:
    """The number from `low` to `high` that is the easiest to read: 0, then 5 before 2 before 1."""
    return next(_round_numbers(low, high), low)


def middle(low: float, high: float) -> tuple[float, float]:
    return low + (high - low) / 4, high - (high - low) / 4


def off_values(threshold: float, values: np.ndarray, repeats: bool) -> float:
    """The threshold, raised a little if a sensor that showed the sorted `values` may take it.

    One that `repeats` itself has levels, of which some may not have shown yet.
    """
    with np.errstate(over="ignore"):
        is_float32 = bool((values.astype(np.float32) == values).all())
    precision = 2 * float(np.finfo(np.float32 if is_float32 else np.float64).eps)
    step = _decimal_step(values, precision * np.abs(values).max())
    if not is_float32 and np.ptp(values) > _MOST_LEVELS * step:
        step = 0.0
    rounding = precision * abs(threshold)
    higher = values[values > threshold + rounding]
    if not len(higher):
        return threshold
    if step and abs(math.remainder(threshold, step)) < step / 100:
        return _just_above(threshold, step, is_float32)
    # A whole number has no rounding, and 0 in particular is worth keeping.
    is_taken = threshold % 1 != 0 and np.abs(values - threshold).min() <= rounding
    if is_taken or ((step or repeats) and is_float32 and _rounds_up(threshold)):
        room = step / 4 if step else higher[0] - threshold
        return _just_above(threshold, room, is_float32)
    return threshold


def _just_above(value: float, room: float, is_float32: bool) -> float:
    """A threshold between `value` and `value + room`. Should a float32 sensor show that number
    after all, it still counts as at most the threshold."""
    numbers = _round_numbers(*middle(value, value + room))
    return next((n for n in numbers if not (is_float32 and _rounds_up(n))), value)


def _decimal_step(values: np.ndarray, rounding: float) -> float:
    """0.1 if the values are tenths, and so on; 0 if they are whole, or use all their digits."""
    digits = 0
    while digits < 300 and (step := 10.0**-digits) > 8 * rounding:
        is_coarser = step > 2 * np.abs(values).max()
        if not is_coarser and np.abs(values - np.round(values, digits)).max() <= rounding:
            return step if digits else 0.0
        digits += 1
    return 0.0


def _rounds_up(number: float) -> bool:
    return float(np.float32(number)) > number


def _round_numbers(low: float, high: float) -> Iterator[float]:
    """Numbers near the middle of the range, with ever more digits."""
    if low <= 0 <= high:
        yield 0.0
    if low >= high:
        return
    power = math.ceil(math.log10(max(abs(low), abs(high))))
    for exponent in range(power - 1, power - 18, -1):
        for digit in (10, 5, 2):
            nearest = round((low + high) / 2 / (digit * 10.0**exponent))
            for multiple in (nearest, nearest + 1, nearest - 1):
                if low <= (number := float(f"{multiple * digit}e{exponent}")) <= high:
                    yield number
