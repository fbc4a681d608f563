"""Numbers as a table's cells. What is unknown is left blank."""

import math


def number(value: float | None, digits: int = 4) -> str:
    if value is None or math.isnan(value):
        return ""
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def fixed(value: float | None, decimals: int = 2) -> str:
    if value is None or not abs(value) < 1e9:
        return number(value)
    return f"{value:.{decimals}f}"


def p_text(value: float | None) -> str:
    return "<2e-16" if value is not None and value < 2e-16 else number(value, 3)


def p_phrase(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"


def interval(low: float, high: float, digits: int = 4) -> str:
    return " to ".join(filter(None, (number(low, digits), number(high, digits))))


def digits_apart(low: float, high: float) -> int:
    """Enough significant digits to tell an interval's ends apart."""
    if not 0 < high - low < math.inf:
        return 4
    sharpness = 2 * abs(high + low) / (high - low)
    return min(int(math.log10(sharpness)) + 3, 12) if sharpness > 100 else 4
