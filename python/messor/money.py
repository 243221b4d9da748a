"""Amounts. Money is held as whole billionths of a dollar, called nanos."""

from messor.errors import InputError

NANOS_PER_USD = 10**9
MAX_USD = 10**6
MAX_TOKENS = 10**15


def to_nanos(usd: object, name: str) -> int:
    if isinstance(usd, bool | str) or not hasattr(usd, "__float__") or not 0 <= float(usd) <= MAX_USD:
        raise InputError(f"{name} must be a number of dollars from 0 to {MAX_USD:,}, not {usd!r}")
    return round(float(usd) * NANOS_PER_USD)


def to_tokens(tokens: object, name: str) -> int:
    is_whole = isinstance(tokens, int) or (isinstance(tokens, float) and tokens.is_integer())
    if (
        not isinstance(tokens, int | float)
        or isinstance(tokens, bool)
        or not is_whole
        or not 0 <= tokens <= MAX_TOKENS
    ):
        raise InputError(f"{name} must be a whole number of tokens, 0 or more, not {tokens!r}")
    return int(tokens)


def to_usd(nanos: int) -> float:
    return nanos / NANOS_PER_USD


def dollars(nanos: int) -> str:
    """Formats money with cents, and with more digits where cents would hide the amount."""
    usd = abs(to_usd(nanos))
    digits = 2 if usd >= 100 else 4 if usd >= 1 else 6 if usd >= 1e-5 else 9
    whole, _, fraction = f"{usd:,.{digits}f}".partition(".")
    return f"{'-' if nanos < 0 else ''}${whole}.{fraction.rstrip('0').ljust(2, '0')}"
