"""Write docs/packets.md from the schemas, and docs/lint.md and docs/comparing.md from their tables."""

from collections.abc import Iterator
from pathlib import Path

from pm4.analysis.compare import may_differ
from pm4.analysis.lint.codes import RULES
from pm4.analysis.lookup import all_generations, packet_entry
from pm4.packets.engines import ENGINES
from pm4.render.lookup import field_meanings, shared_rows, targets_text
from pm4.support import glossary

DOCS = Path(__file__).parent.parent / "docs"
_MADE_BY = "`python -m tools.reference` writes this page"


def packets() -> Iterator[str]:
    yield f"# Packets\n\n{_MADE_BY} from the schemas. `pm4 lookup NAME` adds each field's named values.\n"
    yield "A field is written `name dword[bits]`, and the header is dword 0. Two dwords such as `1-2` are one number."
    for family, schemas in (pair for engine in ENGINES for pair in engine.catalog.families.items()):
        yield f"\n## {family}"
        for schema in schemas:
            yield f"\n### {schema.packet_name} ({schema.opcode:#04x})\n\n{schema.meaning}\n"
            entry = packet_entry(schema, all_generations())
            for targets, variants in entry.forms:
                for when, rows in shared_rows(variants):
                    fields = ", ".join(f"`{name}` {where}[{bits}]" for where, bits, name, _ in rows) or "no fields"
                    yield f"  - where {when}: {fields}" if when else f"- **{targets_text(targets)}**: {fields}"
            if meanings := field_meanings(entry):
                yield "\n| field | meaning |\n| --- | --- |"
                yield from (f"| `{name}` | {meaning} |" for name, meaning in meanings.items())


def rules() -> Iterator[str]:
    yield f"# Lint rules\n\n{_MADE_BY} from the rules. The codes are stable.\n"
    yield (
        "An error is certainly wrong. A rule gives less than its highest severity where the dump leaves room for doubt."
    )
    yield (
        "`decode` reports the rules down to `empty-buffer` too.\n\n| code | highest"
        " severity | meaning |\n| --- | --- | --- |"
    )
    yield from (f"| `{code}` | {rule.severity} | {rule.meaning} |" for code, rule in RULES.items())


def _cell(pattern: str) -> str:
    return "`" + pattern.replace("|", "\\|") + "`" if pattern else "all"


def comparing() -> Iterator[str]:
    yield f"# What may differ\n\n{_MADE_BY} from the table that `check` and `diff` use.\n"
    yield (
        "They compare every register that a launch runs with, and all the memory that it points at. These are the"
        " exceptions."
    )
    yield "Names and fields are regular expressions."
    for excuse in may_differ.Excuse:
        yield (
            f"\n## What {excuse.value}\n\n| register, packet or descriptor | fields | when or why |\n| --- | --- |"
            " --- |"
        )
        for entry in (*may_differ.REGISTERS, *may_differ.PACKETS, *may_differ.DESCRIPTORS):
            if entry.excuse is excuse:
                yield f"| {_cell(entry.pattern)} | {_cell(entry.fields)} | {entry.reason} |"


def terms() -> Iterator[str]:
    yield f"# Glossary\n\n{_MADE_BY} from the list that `pm4 lookup TERM` and the page use.\n"
    yield "| term | meaning |\n| --- | --- |"
    yield from (f"| {term} | {meaning} |" for term, meaning in glossary.terms())


def pages() -> dict[Path, str]:
    writers = {"packets.md": packets, "lint.md": rules, "comparing.md": comparing, "glossary.md": terms}
    return {DOCS / name: "\n".join(write()) + "\n" for name, write in writers.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
