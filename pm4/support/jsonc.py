"""JSON as people write it: with comments, trailing commas, hex numbers, or a title above it."""

import gc
import json
import re
from typing import Any

from pm4.support import limits
from pm4.support.errors import InputError, LimitError

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|(?://|#)[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_LOOSE = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])|(\b0[xX][0-9a-fA-F]+\b)")
_START = re.compile(r'(?m)^[ \t]*(?:\{\s*(?:["}/#]|$)|\[\s*(?:[{\]]|$))')


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) != len(pairs):
        seen: set[str] = set()
        key = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
        raise InputError(f"the key {key!r} is given twice in one object")
    return result


def without_title(text: str) -> str:
    """Lines above the JSON become blank, so that line numbers stay true."""
    start = _START.search(text)
    return "\n" * text.count("\n", 0, start.start()) + text[start.start() :] if start else text


def parse(text: str) -> Any:
    try:
        try:
            return json.loads(text, object_pairs_hook=_no_repeats)
        except json.JSONDecodeError:
            text = _COMMENT.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
            text = _LOOSE.sub(lambda match: match[1] or (f'"{match[2]}"' if match[2] else " "), without_title(text))
            return json.loads(text.replace("\xa0", " "), object_pairs_hook=_no_repeats, strict=False)
    except json.JSONDecodeError as error:
        hint = (
            "; it has curly quotes, as a word processor makes them"
            if re.match("[“”]", text[error.pos : error.pos + 1])
            else ""
        )
        raise InputError(f"line {error.lineno}, column {error.colno}: this is not JSON ({error.msg}){hint}") from None
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        raise InputError("a number in it has thousands of digits") from None


def too_deep() -> LimitError:
    return LimitError(f"the JSON nests deeper than the limit of {limits.NESTING}")


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING):
        level = gc.get_referents(*level)  # The members of all the lists and objects, in one call.
    if any(isinstance(item, dict | list) for item in level):
        raise too_deep()
