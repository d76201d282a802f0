"""An engine's schemas, by family, by name and by opcode."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from types import ModuleType

from pm4.hardware.gpus import Target
from pm4.packets.language.schema import Schema
from pm4.support.errors import EncodeError, require_text, suggestion


class Catalog:
    """Every schema that the modules declare. Input may have one of the `prefixes`, or use one of the `other_names`."""

    def __init__(
        self, modules: Iterable[ModuleType], prefixes: Sequence[str] = (), other_names: Mapping[str, str] | None = None
    ) -> None:
        self.families = {
            module.__name__.rpartition(".")[2]: [
                schema for schema in getattr(module, "SCHEMAS", vars(module).values()) if isinstance(schema, Schema)
            ]
            for module in modules
        }
        self.schemas = [schema for family in self.families.values() for schema in family]
        self.by_name: dict[str, list[Schema]] = {}
        self.by_opcode: dict[int, list[Schema]] = {}
        for schema in self.schemas:
            self.by_name.setdefault(schema.packet_name, []).append(schema)
            self.by_opcode.setdefault(schema.opcode, []).append(schema)
        self._prefixes = prefixes
        self._other_names = other_names or {}

    def bare_name(self, name: str) -> str:
        """A packet's name as the schemas spell it."""
        require_text(name, "a packet's name")
        name = reduce(str.removeprefix, self._prefixes, name.upper())
        return self._other_names.get(name, name)

    def named(self, name: str, target: Target) -> Schema:
        schemas = self.by_name.get(self.bare_name(name))
        if not schemas:
            raise EncodeError(f"unknown packet {name!r}{suggestion(self.bare_name(name), self.by_name)}")
        return next((schema for schema in schemas if schema.on.holds(target)), schemas[0])

    def of_opcode(self, opcode: int, length: int, target: Target) -> Schema | None:
        """The schema that suits the target and the length best, even if it suits neither."""
        schemas = self.by_opcode.get(opcode)
        if not schemas or len(schemas) == 1:
            return schemas[0] if schemas else None
        return max(schemas, key=lambda schema: (schema.on.holds(target), schema.allows_length(target, length)))
