"""The inputs of a shader, each with a bit of its own in a value's `needs`."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from pm4.hardware.compute import Triple
from pm4.shader.spirv.abstract_values import UNKNOWN, AbstractValue, Pointer, Scalar
from pm4.shader.spirv.constant_folding import Evaluator
from pm4.shader.spirv.grammar import BuiltIn, Decoration, Op
from pm4.shader.spirv.module import Instruction
from pm4.shader.spirv.types import NO_MATRIX, MatrixLayout

# A kind, then what it is of: ("group_id", axis), ("read", variable), ("push", first dword, end), and so on.
Use = tuple[Any, ...]  # What kind of use it is, and the numbers that kind needs.
DwordSpan = tuple[int, int]  # The first dword, and the one after the last.
PUSH_BYTES = 256


class Inputs:
    """Gives each input of a shader a bit, so that sets of inputs are integers."""

    def __init__(self, evaluator: Evaluator, workgroup_size: Triple) -> None:
        self._decorations = evaluator.module.decorations
        self._types = evaluator.types
        self._size = workgroup_size
        self._bits: dict[Hashable, int] = {}
        self._uses: dict[int, set[Use]] = defaultdict(set)
        self._loads: dict[DwordSpan, int] = {}  # Of scalars and of whole vectors, and when each was first seen.
        self._first_seen: dict[Hashable, int] = {}

    def bit(self, use: Use, site: Hashable = None) -> int:
        """A `site` has one bit for all that it reads, in any round of a loop."""
        bit = self._bits.setdefault(site or use, 1 << len(self._bits))
        self._uses[bit].add(use)
        return bit

    def uses_in(self, needs: int) -> set[Use]:
        uses: set[Use] = set()
        for bit, of_site in self._uses.items():
            if bit & needs:  # A loop's index looks fixed the first time, and is seen to vary only later.
                uses |= {use for use in of_site if use[0] == "indexed_push"} or of_site
        loads: dict[DwordSpan, list[int]] = defaultdict(list)
        for _, first, end, load in (use for use in uses if use[0] == "loaded_push"):
            loads[load] += first, end
        # The compiler trims a load to what is read. If that moves its start, its offset no longer counts as fixed.
        return uses | {
            ("push" if min(ends) == start else "other_push", min(ends), max(ends)) for (start, _), ends in loads.items()
        }

    def built_in(self, variable: Instruction) -> AbstractValue:
        axes = range(3)
        local_ids = [Scalar(None, self.bit(("local_id", i))) if self._size[i] > 1 else Scalar(0) for i in axes]
        group_ids = [self.bit(("group_id", i)) for i in axes]
        match self._decorations.get((variable.result, Decoration.BUILT_IN)):
            case BuiltIn.NUM_WORKGROUPS:
                return Scalar(None, self.bit(("grid_size",)))
            case BuiltIn.WORKGROUP_SIZE:
                return [Scalar(size) for size in self._size]
            case BuiltIn.WORKGROUP_ID:
                return [Scalar(None, bit) for bit in group_ids]
            case BuiltIn.LOCAL_INVOCATION_ID:
                return list(local_ids)
            case BuiltIn.GLOBAL_INVOCATION_ID:
                return [Scalar(None, group_ids[i] | local_ids[i].needs) for i in axes]
            case BuiltIn.LOCAL_INVOCATION_INDEX if self._size.count(1) == 2:
                # In a group with one dimension the index is that dimension's id.
                return Scalar(None, sum(local_id.needs for local_id in local_ids))
            case BuiltIn.LOCAL_INVOCATION_INDEX | BuiltIn.SUBGROUP_ID | BuiltIn.NUM_SUBGROUPS:
                return Scalar(None, self.bit(("group_info",)))
        return UNKNOWN

    def push_constant(self, type_id: int, pointer: Pointer, site: Hashable) -> AbstractValue:
        types, offset, matrix = self._types, 0, NO_MATRIX
        now, load = self._first_seen.setdefault(site, len(self._first_seen)), None
        for depth, index in enumerate(pointer.path):
            if index is None:
                needs = pointer.needs
                loaded = types.along(type_id, pointer.path[depth:])
                # Every bit that this site has ever had must now stand for the whole range.
                use = ("indexed_push", offset // 4, (offset + types.extent(type_id) + 3) // 4)
                for leaf in range(min(types.extent(loaded), PUSH_BYTES) or 1):
                    if not leaf or (site, leaf) in self._bits:
                        needs |= self.bit(use, (site, leaf))
                return Scalar(None, needs)
            vector = self._vector_at(type_id, offset, matrix)
            if vector and self._loads.get(vector, now) < now:
                load = vector  # The compiler takes the component from the earlier load.
            offset += types.offset(type_id, index, matrix)
            matrix = types.matrix_layout(type_id, index, matrix)
            type_id = types.member(type_id, index)
        return self._fixed(type_id, offset, load, matrix, site, offset)

    def _vector_at(self, type_id: int, offset: int, matrix: MatrixLayout) -> DwordSpan | None:
        is_one_load = self._types.kind(type_id) == Op.TYPE_VECTOR and not matrix.is_row_major
        return (offset // 4, (offset + self._types.extent(type_id)) // 4) if is_one_load else None

    def _fixed(
        self, type_id: int, offset: int, load: DwordSpan | None, matrix: MatrixLayout, site: Hashable, origin: int
    ) -> AbstractValue:
        """Each scalar is a load of its own, except that a vector's components share one."""
        types = self._types
        if not types.is_composite(type_id):
            size = types.bits(type_id) // 8
            span = offset // 4, (offset + size + 3) // 4
            if size < 4 or offset + size > PUSH_BYTES:
                return Scalar(None, self.bit(("other_push", *span), (site, offset - origin)))
            now = self._first_seen[site]
            if load is None or self._loads.get(span, now) < now:  # A vector reuses a component loaded before it.
                load = span
                self._loads.setdefault(span, now)
            return Scalar(None, self.bit(("loaded_push", *span, load), (site, offset - origin)))
        if types.natural(type_id)[0] > PUSH_BYTES or not types.extent(type_id):
            return Scalar(None, self.bit(("other_push", offset // 4, PUSH_BYTES // 4), (site, offset - origin)))
        if load := self._vector_at(type_id, offset, matrix):
            self._loads.setdefault(load, self._first_seen[site])
        return [
            self._fixed(
                types.member(type_id, index),
                offset + types.offset(type_id, index, matrix),
                load,
                types.matrix_layout(type_id, index, matrix),
                site,
                origin,
            )
            for index in range(types.count(type_id))
        ]
