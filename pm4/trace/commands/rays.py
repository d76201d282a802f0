"""Tracing rays, and building and copying acceleration structures."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from pm4.support.findings import CommandRef
from pm4.trace.command import Command, StateCommand
from pm4.trace.commands.dispatch import Dispatches
from pm4.trace.commands.queries import QueryCommand
from pm4.trace.commands.ranges import check_places, regions_at
from pm4.trace.errors import Broken
from pm4.trace.objects.device import Objects
from pm4.trace.objects.rays import BuildInfo, BuildRange, CopyAccelerationStructureMode, Triangles
from pm4.trace.objects.resources import DeviceAddress, QueryType
from pm4.trace.record import Record, StructureName
from pm4.trace.scalars import U32, U64
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Access, Counting, GeometryInput, Opaque, OpaqueKind, Region, Tracing, Work
from pm4.vk import sync_scopes
from pm4.vk.registry import ACCESS, RAY_BIND_POINT

_READ, _WRITE = ACCESS("ACCELERATION_STRUCTURE_READ"), ACCESS("ACCELERATION_STRUCTURE_WRITE")
TABLES_BYTES = 88  # The start of a VkTraceRaysIndirectCommand2KHR, up to its width.


_INSTANCE_BYTES = 64
_OPAQUE_BIT = 1 << 31  # It rides above the number of a geometry.


def structure_region(trace: Objects, name: str) -> Region:
    structure = trace.acceleration_structures[name]
    return Region(structure.buffer, structure.offset, structure.size)


def structure_address(trace: Objects, name: str) -> DeviceAddress:
    structure = trace.acceleration_structures[name]
    return DeviceAddress(structure.buffer, structure.offset)


class BindingTable(Record):
    """A shader binding table: records that each name a group of shaders."""

    device_address: DeviceAddress | None = None
    stride: U64 = 0
    size: U64 = 0


class Traces(Dispatches):
    """A command that launches a ray-tracing pipeline."""

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.points[RAY_BIND_POINT].require_inputs(ref)


class TracesWithTables(Traces, kw_only=True):
    """A command that traces rays, and names its shader binding tables itself."""

    raygen_shader_binding_table: BindingTable
    miss_shader_binding_table: BindingTable = msgspec.field(default_factory=BindingTable)
    hit_shader_binding_table: BindingTable = msgspec.field(default_factory=BindingTable)
    callable_shader_binding_table: BindingTable = msgspec.field(default_factory=BindingTable)

    @property
    def tables(self) -> dict[str, BindingTable]:
        return {kind: getattr(self, f"{kind}_shader_binding_table") for kind in ("raygen", "miss", "hit", "callable")}

    def check(self, trace: Objects) -> None:
        check_places(
            trace, **{f"{kind}ShaderBindingTable": table.device_address for kind, table in self.tables.items()}
        )

    def table_reads(self, trace: Objects) -> list[Access]:
        return [
            Access(region, sync_scopes.RAYS, ACCESS("SHADER_BINDING_TABLE_READ"))
            for table in self.tables.values()
            for region in regions_at(trace, table.device_address, table.size)
        ]


def _size_reads(trace: Objects, place: DeviceAddress, size: int) -> list[Access]:
    kind = ACCESS("INDIRECT_COMMAND_READ")
    return [Access(region, sync_scopes.INDIRECT, kind) for region in regions_at(trace, place, size)]


class CmdTraceRays(TracesWithTables, kw_only=True):
    width: U32
    height: U32 = 1
    depth: U32 = 1

    def work(self, trace: Objects) -> Sequence[Work]:
        return (Tracing(self.table_reads(trace)),)


class CmdTraceRaysIndirect(TracesWithTables, kw_only=True):
    indirect_device_address: DeviceAddress

    def work(self, trace: Objects) -> Sequence[Work]:
        return (Tracing(self.table_reads(trace) + _size_reads(trace, self.indirect_device_address, 12)),)


class CmdTraceRaysIndirect2(Traces):
    """The tables are described in memory too."""

    indirect_device_address: DeviceAddress

    def work(self, trace: Objects) -> Sequence[Work]:
        return (Tracing(_size_reads(trace, self.indirect_device_address, TABLES_BYTES + 12)),)


class CmdSetRayTracingPipelineStackSize(StateCommand):
    pipeline_stack_size: U32


def _moved(place: DeviceAddress, distance: int) -> DeviceAddress:
    return replace(place, offset=place.offset + distance)


def _of_triangles(triangles: Triangles, part: BuildRange) -> tuple[dict[str, DeviceAddress], dict[str, int]]:
    places = {"data": _moved(triangles.vertex_data, part.first_vertex * triangles.vertex_stride)}
    if triangles.index_data and triangles.index_type != "NONE":
        places["indices"] = _moved(triangles.index_data, part.primitive_offset)
    else:
        places["data"] = _moved(places["data"], part.primitive_offset)
    if triangles.transform_data:
        places["transform"] = _moved(triangles.transform_data, part.transform_offset)
    form = {"vertex_format": triangles.vertex_format.number, "index_format": triangles.index_type.number}
    return places, form | {"stride": triangles.vertex_stride}


def _geometry_inputs(info: BuildInfo, ranges: Sequence[BuildRange]) -> Iterator[GeometryInput]:
    first_id = 0
    for number, (geometry, part) in enumerate(zip(info.geometries, ranges, strict=False)):
        given = geometry.geometry
        if given.triangles:
            places, form = _of_triangles(given.triangles, part)
        elif given.aabbs:
            places, form = {"data": _moved(given.aabbs.data, part.primitive_offset)}, {"stride": given.aabbs.stride}
        elif given.instances:
            places = {"data": _moved(given.instances.data, part.primitive_offset)}
            form = {"stride": 8 if given.instances.array_of_pointers else _INSTANCE_BYTES}
        else:
            continue
        form |= {
            "geometry_id": number | (_OPAQUE_BIT if geometry.flags.has("OPAQUE") else 0),
            "geometry_type": geometry.geometry_type.number,
            "first_id": first_id,
        }
        yield GeometryInput(
            f"geometry {number} of {info.dst_acceleration_structure}", part.primitive_count, places, form
        )
        first_id += part.primitive_count


class CmdBuildAccelerationStructures(Command):
    infos: list[BuildInfo]
    build_range_infos: list[list[BuildRange]]

    def check(self, trace: Objects) -> None:
        if not trace.recorded and [len(info.geometries) for info in self.infos] != list(
            map(len, self.build_range_infos)
        ):
            raise Broken("there must be one list for each build, with one range for each geometry", "buildRangeInfos")
        for info in self.infos:
            check_places(trace, scratchData=info.scratch_data)

    def _accesses(self, trace: Objects, info: BuildInfo) -> Iterator[Access]:
        """How far the scratch memory and the geometry reach is not known here, so only their first bytes count."""
        stage = sync_scopes.BUILD
        yield Access(structure_region(trace, info.dst_acceleration_structure), stage, _WRITE, is_write=True)
        if info.mode == "UPDATE" and info.src_acceleration_structure:
            yield Access(structure_region(trace, info.src_acceleration_structure), stage, _READ)
        yield from (Access(region, stage, _WRITE, is_write=True) for region in regions_at(trace, info.scratch_data, 4))
        for place in (place for geometry in info.geometries for place in geometry.geometry.addresses):
            yield from (Access(region, stage, ACCESS("SHADER_STORAGE_READ")) for region in regions_at(trace, place, 4))

    def work(self, trace: Objects) -> Sequence[Opaque]:
        operands, geometries = {}, list[GeometryInput]()
        for info, ranges in zip(self.infos, self.build_range_infos, strict=False):
            geometries += _geometry_inputs(info, ranges)
        for info in self.infos:
            name = info.dst_acceleration_structure
            operands[name] = structure_address(trace, name)
            operands[f"the scratch memory for {name}"] = info.scratch_data
            for number, geometry in enumerate(info.geometries):
                operands |= {f"geometry {number} of {name}": place for place in geometry.geometry.addresses[:1]}
        touched = [access for info in self.infos for access in self._accesses(trace, info)]
        flags = [(info.dst_acceleration_structure, info.flags) for info in self.infos if info.mode == "BUILD"]
        return (Opaque(OpaqueKind.BUILD, sync_scopes.BUILD, operands, touched, geometries, flags),)


def _copying(trace: Objects, source: str | DeviceAddress, destination: str | DeviceAddress) -> Sequence[Opaque]:
    """Either end is a structure's name, or the address of its serialised form."""
    operands, touched, stage = {}, [], sync_scopes.BUILD
    for role, end, is_write in (("the source", source, False), ("the destination", destination, True)):
        if isinstance(end, str):
            operands[role] = structure_address(trace, end)
            touched.append(Access(structure_region(trace, end), stage, _WRITE if is_write else _READ, is_write))
        else:
            operands[role], kind = end, ACCESS("TRANSFER_WRITE" if is_write else "TRANSFER_READ")
            touched += [Access(region, stage, kind, is_write) for region in regions_at(trace, end, 4)]
    return (Opaque(OpaqueKind.COPY, stage, operands, touched),)


class CmdCopyAccelerationStructure(Command):
    src: StructureName
    dst: StructureName
    mode: CopyAccelerationStructureMode = CopyAccelerationStructureMode("CLONE")

    def work(self, trace: Objects) -> Sequence[Opaque]:
        return _copying(trace, self.src, self.dst)


class CmdCopyAccelerationStructureToMemory(Command):
    src: StructureName
    dst: DeviceAddress
    mode: CopyAccelerationStructureMode = CopyAccelerationStructureMode("SERIALIZE")

    def work(self, trace: Objects) -> Sequence[Opaque]:
        return _copying(trace, self.src, self.dst)


class CmdCopyMemoryToAccelerationStructure(Command):
    src: DeviceAddress
    dst: StructureName
    mode: CopyAccelerationStructureMode = CopyAccelerationStructureMode("DESERIALIZE")

    def work(self, trace: Objects) -> Sequence[Opaque]:
        return _copying(trace, self.src, self.dst)


class CmdWriteAccelerationStructuresProperties(QueryCommand, kw_only=True):
    acceleration_structures: list[StructureName]
    query_type: QueryType = QueryType("ACCELERATION_STRUCTURE_COMPACTED_SIZE")
    first_query: U32 = 0

    @property
    def queries(self) -> range:
        return range(self.first_query, self.first_query + len(self.acceleration_structures))

    def work(self, trace: Objects) -> Sequence[Work]:
        read = [
            Access(structure_region(trace, name), sync_scopes.BUILD, _READ) for name in self.acceleration_structures
        ]
        return (Counting("end", read, self.query_pool, self.queries),)
