"""`pm4 lookup` as text and as JSON. The packet reference is made from the same rows."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

from pm4.analysis.lookup import Entry, HeaderEntry, PacketEntry, RegisterEntry, TermEntry
from pm4.hardware.fields import Field
from pm4.hardware.generations import Generation, Queue
from pm4.hardware.gpus import Target
from pm4.hardware.registers import space_of
from pm4.packets.language.cells import Role
from pm4.packets.language.parts import Variant
from pm4.packets.type3.header import TYPE3_CELL
from pm4.render.packet_text import field_text
from pm4.render.style import Paint, table
from pm4.support.text import listed


def generations_text(generations: list[Generation]) -> str:
    """Neighbours are joined, as in `gfx6 to gfx9, gfx11`."""
    spans = [list(span) for is_in, span in groupby(Generation, generations.__contains__) if is_in]
    return ", ".join(f"{span[0]!s} to {span[-1]!s}" if span[1:] else str(span[0]) for span in spans)


def targets_text(targets: list[Target]) -> str:
    texts = {
        queue: generations_text([target.gpu.generation for target in targets if target.queue == queue])
        for queue in Queue
    }
    if texts[Queue.GRAPHICS] == texts[Queue.COMPUTE] != "":
        return f"{texts[Queue.GRAPHICS]}, both queues"
    return "; ".join(f"{text} on {queue}" for queue, text in texts.items() if text)


def condition(variant: Variant) -> str:
    return " and ".join(
        f"{name} is {' or '.join(map(str, values)) or 'anything else'}" for name, values in variant.selectors
    )


def _bits(field: Field) -> str:
    return str(field.low) if field.low == field.high else f"{field.high}:{field.low}"


def _values(field: Field) -> str:
    return ", ".join(f"{number} {name}" for number, name in field.names.items())


def variant_rows(variant: Variant) -> Iterator[tuple[str, str, str, str]]:
    """For each field but those that all PM4 headers have: its dwords, its bits, its name and its named values."""
    position = 0
    for cell in variant.cells:
        where = f"{position}..." if cell.role is Role.DATA else "-".join(str(position + i) for i in range(cell.dwords))
        if cell.role in (Role.DATA, Role.VALUE):
            yield where, "31:0", cell.name if cell.role is Role.DATA else "register value", ""
        elif position or cell is not TYPE3_CELL:
            yield from ((where, _bits(field), field.name, _values(field)) for field in cell.fields)
        position += cell.dwords


def shared_rows(variants: list[Variant]) -> Iterator[tuple[str, list[tuple[str, str, str, str]]]]:
    """The fields that all variants have, then under each condition those that depend on it."""
    rows = [list(variant_rows(variant)) for variant in variants]
    common = [row for row in rows[0] if all(row in others for others in rows)]
    yield "", common
    conditions: dict[tuple[str, str, str, str], list[Variant]] = {}
    for variant, own in zip(variants, rows, strict=True):
        for row in own:
            if row not in common:
                conditions.setdefault(row, []).append(variant)
    grouped: dict[str, list[tuple[str, str, str, str]]] = {}
    for row, holders in conditions.items():
        shared = tuple(
            selector for selector in holders[0].selectors if all(selector in other.selectors for other in holders)
        )
        grouped.setdefault(condition(Variant(selectors=shared)) or "some selectors or lengths ask for it", []).append(
            row
        )
    yield from grouped.items()


def field_meanings(entry: PacketEntry) -> dict[str, str]:
    """Each field of `variant_rows` in any form, with what it means."""
    cells = (
        cell for form in entry.forms for variant in form.variants for cell in variant.cells if cell is not TYPE3_CELL
    )
    names = (name for cell in cells for name in ([cell.name] if cell.role is Role.DATA else cell.by_name))
    return {name: entry.meaning(name) for name in names}


def _packet_text(paint: Paint, entry: PacketEntry) -> Iterator[str]:
    schema = entry.schema
    yield f"{paint('bold', schema.packet_name)}, opcode {schema.opcode:#04x}: {schema.meaning}\n"
    if not entry.forms:
        yield "  This GPU does not have it.\n"
    for targets, variants in entry.forms:
        yield f"\n  {paint('good', targets_text(targets))}\n"
        for when, rows in shared_rows(variants):
            yield (f"    where {when}:\n" if when else "")
            if rows:
                yield from list(table(paint, ("dword", "bits", "field", "values"), rows, "    "))[bool(when) :]
    if meanings := field_meanings(entry):
        yield "\n"
        yield from table(paint, ("field", "meaning"), meanings.items(), "  ")


def _register_text(paint: Paint, entry: RegisterEntry) -> Iterator[str]:
    gpus, register, value = entry
    space = space_of(register.offset)
    reach = f", index {(register.offset - space.start) // 4:#x} of SET_{space.name}_REG" if space else ""
    given = "" if value is None else f" = {value:#010x}"
    yield (
        f"{paint('bold', register.name)}{given} at {register.offset:#x}{reach}, on"
        f" {generations_text([gpu.generation for gpu in gpus])}\n"
    )
    if register.fields:
        rows = [
            (_bits(field), field.name, _values(field) if value is None else field_text(field, value))
            for field in register.fields
        ]
        yield from table(paint, ("bits", "field", "values" if value is None else "value"), rows, "  ")
    if value is not None and register.unnamed_bits(value):
        yield f"  bits {register.unnamed_bits(value):#x} belong to no field\n"


def lookup_text(paint: Paint, entries: list[Entry]) -> Iterator[str]:
    for i, entry in enumerate(entries):
        if i:
            yield "\n"
        if isinstance(entry, TermEntry):
            yield f"{paint('bold', entry.term)}: {textwrap.fill(entry.meaning, 100, subsequent_indent='  ')}\n"
            if entry.found_in:
                yield f"  in {listed(entry.found_in, 6)}\n"
        elif isinstance(entry, HeaderEntry):
            fields = " ".join(
                f"{name}={hex(value) if name == 'opcode' and isinstance(value, int) else value}"
                for name, value in entry.fields.items()
            )
            what = (
                "no header: type 1 is not in use"
                if entry.type == 1
                else f"a type-{entry.type} header of a {entry.dwords}-dword packet"
            )
            yield f"{paint('bold', f'{entry.dword:#010x}')} is {what}{': ' if fields else ''}{fields}\n"
        else:
            yield from _packet_text(paint, entry) if isinstance(entry, PacketEntry) else _register_text(paint, entry)


def _field_json(field: Field) -> dict[str, object]:
    return {"name": field.name, "low": field.low, "high": field.high, "values": dict(field.names)}


def entry_json(entry: Entry) -> dict[str, object]:
    if isinstance(entry, TermEntry):
        return {"kind": "term", **entry._asdict()}
    if isinstance(entry, HeaderEntry):
        return {"kind": "header", **entry._asdict()}
    if isinstance(entry, RegisterEntry):
        gpus, register, value = entry
        return {
            "kind": "register",
            "name": register.name,
            "offset": register.offset,
            "generations": [str(gpu.generation) for gpu in gpus],
            "layout": list(map(_field_json, register.fields)),
            "value": value,
            "fields": None if value is None else register.unpack(value),
        }
    forms = [
        {
            "targets": [{"generation": str(gpu.generation), "queue": queue} for gpu, queue in targets],
            "variants": [
                {
                    "when": dict(variant.selectors),
                    "cells": [
                        {"dwords": cell.dwords, "fields": list(map(_field_json, cell.fields))} for cell in variant.cells
                    ],
                }
                for variant in variants
            ],
        }
        for targets, variants in entry.forms
    ]
    return {
        "kind": "packet",
        "name": entry.schema.packet_name,
        "opcode": entry.schema.opcode,
        "meaning": entry.schema.meaning,
        "forms": forms,
        "field_meanings": field_meanings(entry),
    }
