"""Acceleration structures, what they are built from, and the groups of a ray-tracing pipeline."""

from pm4.trace.objects.images import Format
from pm4.trace.objects.pipeline_create_info import IndexType
from pm4.trace.objects.resources import DeviceAddress
from pm4.trace.record import BufferName, Record, StructureName
from pm4.trace.scalars import U32, U64, Bool32, Enumerant, Flags
from pm4.vk.registry import TABLES


class AccelerationStructureType(Enumerant):
    """Vulkan's VkAccelerationStructureTypeKHR."""


class GeometryType(Enumerant):
    """Vulkan's VkGeometryTypeKHR."""


class BuildAccelerationStructureMode(Enumerant):
    """Vulkan's VkBuildAccelerationStructureModeKHR."""


class CopyAccelerationStructureMode(Enumerant):
    """Vulkan's VkCopyAccelerationStructureModeKHR."""


class RayTracingShaderGroupType(Enumerant):
    """Vulkan's VkRayTracingShaderGroupTypeKHR."""


class BuildAccelerationStructure(Flags):
    """Vulkan's VkBuildAccelerationStructureFlagBitsKHR."""


class Geometry(Flags):
    """Vulkan's VkGeometryFlagBitsKHR."""


_BOTTOM_LEVEL = AccelerationStructureType("BOTTOM_LEVEL")
NO_SHADER = TABLES["constants"]["VK_SHADER_UNUSED_KHR"]


class AccelerationStructure(Record):
    """A range of a buffer that holds a bounding volume hierarchy."""

    ignored = ("createFlags", "deviceAddress")
    buffer: BufferName
    size: U64
    offset: U64 = 0
    type: AccelerationStructureType = _BOTTOM_LEVEL


class Triangles(Record):
    """Triangles to build from."""

    vertex_format: Format
    vertex_data: DeviceAddress
    vertex_stride: U64
    max_vertex: U32 = 0
    index_type: IndexType = IndexType("NONE")
    index_data: DeviceAddress | None = None
    transform_data: DeviceAddress | None = None


class Boxes(Record):
    """Axis-aligned boxes to build from."""

    data: DeviceAddress
    stride: U64 = 24


class Instances(Record):
    """Other structures to build from, each with its transform."""

    data: DeviceAddress
    array_of_pointers: Bool32 = 0


class GeometryData(Record):
    """One of these is given, as the geometry's type says."""

    triangles: Triangles | None = None
    aabbs: Boxes | None = None
    instances: Instances | None = None

    @property
    def addresses(self) -> list[DeviceAddress]:
        """Those of all that a build reads."""
        given: list[DeviceAddress | None] = [part.data for part in (self.aabbs, self.instances) if part]
        if triangles := self.triangles:
            indices = triangles.index_data if triangles.index_type != "NONE" else None
            given += triangles.vertex_data, indices, triangles.transform_data
        return list(filter(None, given))


class BuildGeometry(Record):
    """One geometry of a build."""

    geometry: GeometryData
    geometry_type: GeometryType = GeometryType("TRIANGLES")
    flags: Geometry = Geometry(0)


class BuildInfo(Record):
    """The build or the update of one structure."""

    dst_acceleration_structure: StructureName
    scratch_data: DeviceAddress
    geometries: list[BuildGeometry] = []
    type: AccelerationStructureType = _BOTTOM_LEVEL
    flags: BuildAccelerationStructure = BuildAccelerationStructure(0)
    mode: BuildAccelerationStructureMode = BuildAccelerationStructureMode("BUILD")
    src_acceleration_structure: StructureName | None = None


class BuildRange(Record):
    """Which primitives of a geometry are taken."""

    primitive_count: U32
    primitive_offset: U32 = 0
    first_vertex: U32 = 0
    transform_offset: U32 = 0


class ShaderGroup(Record):
    """Shaders that one record of a shader binding table stands for, by their places among the pipeline's stages."""

    ignored = ("shaderGroupCaptureReplayHandle",)
    type: RayTracingShaderGroupType = RayTracingShaderGroupType("GENERAL")
    general_shader: U32 = NO_SHADER
    closest_hit_shader: U32 = NO_SHADER
    any_hit_shader: U32 = NO_SHADER
    intersection_shader: U32 = NO_SHADER
