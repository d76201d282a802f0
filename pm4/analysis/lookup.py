"""`lookup`: a packet, a header dword or a register, by name or number, across generations."""

import fnmatch
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from pm4.hardware.fields import Field
from pm4.hardware.generations import PM4_QUEUES, Generation, Queue
from pm4.hardware.gpus import Gpu, Target, as_gpu, as_queue, find_gpu
from pm4.hardware.registers import SPACES, Register, registers_of
from pm4.packets.engine import Engine
from pm4.packets.engines import bare_name, engine_of, packet_names, schemas_named
from pm4.packets.language.cells import Cell
from pm4.packets.language.parts import Variant
from pm4.packets.language.schema import Schema
from pm4.packets.type3 import header
from pm4.packets.type3.catalog import CATALOG
from pm4.support import glossary
from pm4.support.errors import InputError, require_text, suggestion

T = TypeVar("T")


class PacketForm(NamedTuple):
    """The layouts that a packet has for these targets."""

    targets: list[Target]
    variants: list[Variant]


class PacketEntry(NamedTuple):
    """What `lookup` knows of a packet."""

    schema: Schema
    forms: list[PacketForm]

    def meaning(self, field: str) -> str:
        """What one of the packet's fields means."""
        return _engine(self.schema).describe(self.schema.packet_name, field)


def _engine(schema: Schema) -> Engine:
    return engine_of(schema.queue)


class RegisterEntry(NamedTuple):
    """What `lookup` knows of a register on the GPUs that share its layout."""

    gpus: list[Gpu]
    register: Register
    value: int | None


class HeaderEntry(NamedTuple):
    """What `lookup` reads from a header dword."""

    dword: int
    type: int
    dwords: int
    fields: dict[str, int | str]


class TermEntry(NamedTuple):
    """A word of the glossary, or a field with the packets and registers that have it."""

    term: str
    meaning: str
    found_in: Sequence[str] = ()


Entry = PacketEntry | RegisterEntry | HeaderEntry | TermEntry


def field_key(field: Field) -> Hashable:
    return field.name, field.low, field.high


def cell_key(cell: Cell) -> Hashable:
    return cell.dwords, cell.role, cell.name, tuple(map(field_key, cell.fields))


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def packet_entry(schema: Schema, gpus: list[Gpu]) -> PacketEntry:
    queues = _engine(schema).queues
    targets = [target for gpu in gpus for queue in queues if schema.on.holds(target := Target(gpu, queue))]
    groups = _grouped(
        targets, lambda target: tuple(tuple(map(cell_key, variant.cells)) for variant in schema.variants(target))
    )
    return PacketEntry(schema, [PacketForm(group, schema.variants(group[0])) for group in groups])


def all_generations() -> list[Gpu]:
    return [find_gpu(str(generation)) for generation in Generation]


def _registers(find: Callable[[Gpu], Register | None], gpus: list[Gpu], value: int | None) -> list[Entry]:
    found = [(gpu, register) for gpu in gpus if (register := find(gpu)) and register.is_known]
    groups = _grouped(found, lambda pair: (pair[1][:2], tuple(map(field_key, pair[1].fields))))
    return [RegisterEntry([gpu for gpu, _ in group], group[0][1], value) for group in groups]


def _number(text: str) -> int | None:
    """Eight digits are a dword in hex, as dumps print it."""
    for base in (16,) if len(text) == 8 and not text.lower().startswith("0x") else (0, 16):
        try:
            return int(text, base) if text[:1].isdigit() or len(text) == 8 else None
        except ValueError:
            continue
    return None


def _of_other_engine(first: int, gpus: list[Gpu], queue: Queue) -> list[Entry]:
    found = dict.fromkeys(engine_of(queue).schema_of(first, Target(gpu, queue)) for gpu in gpus)
    if not any(found):
        raise InputError(f"{first:#x} starts no {engine_of(queue).name} packet")
    return [packet_entry(schema, gpus) for schema in found if schema]


def _by_number(number: int, gpus: list[Gpu], value: int | None, queue: Queue | None) -> list[Entry]:
    kind = header.TYPE.number(number)
    if number >> 32 or number < 0:
        raise InputError(f"{number:#x} does not fit a dword")
    if queue and queue not in PM4_QUEUES:
        return _of_other_engine(number, gpus, queue)
    if kind in (2, 3) or number >= 1 << 18:
        fields = {0: [header.COUNT, header.BASE_INDEX], 3: [header.COUNT, header.OPCODE, *header.FLAGS]}.get(kind, [])
        entry = HeaderEntry(
            number, kind, header.claimed_dwords(number), {field.name: field.read(number) for field in fields}
        )
        schemas = CATALOG.by_opcode.get(header.OPCODE.number(number), []) if kind == 3 else []
        return [entry, *(packet_entry(schema, gpus) for schema in schemas)]
    entries: list[Entry] = [packet_entry(schema, gpus) for schema in CATALOG.by_opcode.get(number, []) if value is None]
    # A byte offset, an index in dwords, or an index as a SET_*_REG packet gives it.
    offsets = [number] if number >= SPACES[0].start and number % 4 == 0 else []
    offsets += [
        4 * number,
        *(space.start + 4 * number for space in SPACES[1:] if space.holds(space.start + 4 * number)),
    ]
    for offset in dict.fromkeys(offsets):
        entries += _registers(lambda gpu, offset=offset: registers_of(gpu).any_at(offset), gpus, value)  # type: ignore[misc]
    if not entries:
        raise InputError(f"{number:#x} is neither an opcode nor a register's offset or index")
    return entries


def _register_names(gpus: list[Gpu]) -> set[str]:
    return {name for table in map(registers_of, gpus) for name in (*table, *table.of_kernel)}


def _matching(pattern: str, gpus: list[Gpu], value: int | None) -> list[Entry]:
    wanted = re.sub("^(reg|mm)(?=[A-Z*])", "", pattern).upper()
    packets = (
        packet_entry(schema, gpus)
        for name in fnmatch.filter(dict.fromkeys(packet_names()), bare_name(wanted))
        for schema in schemas_named(name)
    )
    entries: list[Entry] = [packet for packet in packets if packet.forms and value is None]
    for name in sorted(fnmatch.filter(_register_names(gpus), wanted)):
        entries += _registers(lambda gpu, name=name: registers_of(gpu).find_any(name), gpus, value)  # type: ignore[misc]
    if not entries:
        raise InputError(f"no packet or register matches {pattern!r}")
    return entries


def _of_field(name: str, gpus: list[Gpu]) -> list[Entry]:
    owners: dict[str, list[str]] = {}  # By what the field means there.
    for packet in dict.fromkeys(packet_names()):
        for entry in (packet_entry(schema, gpus) for schema in schemas_named(packet)):
            if any(name in cell.by_name for form in entry.forms for variant in form.variants for cell in variant.cells):
                owners.setdefault(entry.meaning(name), []).append(packet)
    tables = list(map(registers_of, gpus))
    if registers := sorted(
        {key for table in tables for key in table if any(field.name == name for field in table[key].fields)}
    ):
        owners.setdefault("a field of a register; AMD's tables give only its bits and values", []).extend(registers)
    return [TermEntry(name, meaning, list(dict.fromkeys(found))) for meaning, found in owners.items()]


def lookup(
    what: str | int, value: int | None = None, *, gpu: Gpu | str | None = None, queue: Queue | str | None = None
) -> list[Entry]:
    """Without `gpu`, all generations are looked at, and those that agree share an entry.

    A number is taken for PM4's, unless `queue` is one of another engine.
    """
    kind = as_queue(queue) if queue else None
    gpus = [as_gpu(gpu)] if gpu else all_generations()
    if value is not None and not 0 <= value < 1 << 32:
        raise InputError(f"{value:#x} does not fit a dword")
    if isinstance(what, int):
        return _by_number(what, gpus, value, kind)
    require_text(what, "what is looked up, unless it is an int,")
    name = what.strip()
    if re.search(r"[*?\[]", name):
        return _matching(name, gpus, value)
    if name.islower() and (term := glossary.find(name)) and not schemas_named(name):
        return [TermEntry(*term)]
    if schemas := [schema for schema in schemas_named(name) if not kind or engine_of(kind) is _engine(schema)]:
        packets = [packet_entry(schema, gpus) for schema in schemas]
        return [entry for entry in packets if entry.forms] or [*packets]
    if (number := _number(name)) is not None:
        return _by_number(number, gpus, value, kind)
    if entries := _registers(lambda gpu: registers_of(gpu).find_any(name), gpus, value):
        return entries
    if others := [
        str(generation.generation) for generation in all_generations() if registers_of(generation).find_any(name)
    ]:
        raise InputError(f"{gpus[0]} has no register {name}; it is on {', '.join(others)}")
    if term := glossary.find(name):
        return [TermEntry(*term)]
    if entries := _of_field(name.lower(), gpus):
        return entries
    names = {*packet_names(), *_register_names(gpus)}
    raise InputError(
        f"there is no packet, register, field or term {name!r}{suggestion(bare_name(name), sorted(names))}"
    )
