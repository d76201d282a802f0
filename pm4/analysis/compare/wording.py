"""Differences in English."""

from pm4.analysis.compare.differences import Difference, Problem


def _shown(value: object) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value) if value < 10 else f"{value:#x}" if value >> 24 else f"{value} ({value:#x})"
    return str(value)


def _with_reason(text: str, difference: Difference) -> str:
    return f"{text} ({difference.reason})" if difference.reason else text


def against_trace(difference: Difference) -> str:
    """For `check`."""
    subject, expected, found = difference[:3]
    if difference.problem is Problem.MISSING:
        return _with_reason(f"the dump lacks {subject}", difference)
    if difference.problem is Problem.EXTRA:
        return _with_reason(f"no command accounts for {subject}", difference)
    has = "does not set it" if found is None else f"has {_shown(found)}"
    should = "should not be set" if expected is None else f"should be {_shown(expected)}"
    return _with_reason(f"{subject} {should}, and the dump {has}", difference)


def between_two(difference: Difference) -> str:
    """For `diff`."""
    subject, expected, found = difference[:3]
    if difference.problem is not Problem.MISMATCH:
        return _with_reason(f"only {'A' if difference.problem is Problem.MISSING else 'B'} has {subject}", difference)
    first, second = ("not set" if value is None else _shown(value) for value in (expected, found))
    return _with_reason(f"{subject} is {first} in A and {second} in B", difference)
