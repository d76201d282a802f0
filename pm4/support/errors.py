"""The library's own errors, and help with wording them."""

from collections.abc import Iterable


class Error(Exception):
    """Anything that pm4 refuses. The message says where and why, on one line."""


class InputError(Error):
    """A file or an argument cannot be used."""


class LimitError(InputError):
    """The input is past one of the limits in `pm4.support.limits`."""


class EncodeError(Error):
    """A packet cannot be built from the given values."""


class DriverError(Error):
    """A compiler, a Vulkan driver or the amdgpu drm-shim is missing or failed."""


def near_names(word: str, names: Iterable[str], count: int = 3) -> list[str]:
    """The names that someone who typed `word` may have meant, likeliest first."""
    import difflib

    folded = {name.lower(): name for name in names}
    word = word.lower()[:100]
    close = difflib.get_close_matches(word, folded, count, 0.6)
    if len(word) >= 3:
        close += sorted((name for name in folded if word in name and name not in close), key=len)
    return [folded[name] for name in close[:count]]


def suggestion(word: str, names: Iterable[str]) -> str:
    """The tail of a message about an unknown name: near names, or all of a short list."""
    known = list(names)
    if near := near_names(word, known):
        return f"; did you mean {' or '.join(near)}?"
    return f"; the choices are {', '.join(known)}" if 0 < len(known) <= 12 else ""


def require_text(value: object, what: str) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{what} is a str, not {type(value).__name__}")
