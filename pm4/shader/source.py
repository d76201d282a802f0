"""Finding a kernel's parameters and other names in its source. It reads words, and does not parse the language."""

import re

_COMMENT = re.compile(r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_QUALIFIERS = re.compile(r"\b(?:const|volatile|(?:__)?(?:restrict|private))\b")
_ADDRESS_SPACES = re.compile(r"\b(?:__)?(global|local|constant)\b")


def without_comments(source: str) -> str:
    """Every line keeps its number."""
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n") or " ", source)


def declared_types(source: str, kernel: str) -> dict[str, str]:
    """The type of each parameter of an OpenCL kernel.

    SPIR-V forgets whether an integer has a sign, and a struct's name.
    """
    found = re.search(rf"\bvoid\s+{re.escape(kernel)}\s*\(([^()]*)\)\s*\{{", without_comments(source))
    types = {}
    for parameter in found[1].split(",") if found else ():
        words = _ADDRESS_SPACES.sub(r"__\1", _QUALIFIERS.sub(" ", parameter)).replace("*", " * ").split()
        if len(words) > 1:
            types[words[-1]] = " ".join(words[:-1]).replace(" *", "*")
    return types


def lines_with(source: str, pattern: str, kernel: str | None = None) -> list[int]:
    """The indexes of the lines that match, outside comments. With a `kernel`, only those of that function."""
    text = without_comments(source)
    start, end = 0, len(text)
    if kernel and (found := re.search(rf"\bvoid\s+{re.escape(kernel)}\s*\([^;]*?\{{", text)):
        start, depth = found.start(), 1
        for brace in re.compile("[{}]").finditer(text, found.end()):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                end = brace.end()
                break
    return sorted({text.count("\n", 0, match.start()) for match in re.compile(pattern).finditer(text, start, end)})
