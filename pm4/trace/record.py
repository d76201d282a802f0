"""`Record`, which all of a trace is made of, and what its annotations tell: its fields and its references.

A record's fields are Vulkan's parameters or members, less the `p` prefix and the counts. That is all that
reading JSON, validation, import and replay need to know of it.
"""

import re
import types
import typing
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from pm4.trace.errors import Keys


class Record(msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A part of a trace. Its fields have Vulkan's names, and their annotations say how they are read."""

    # Members that vk.xml gives it and a trace has no use for. A test requires every other one to be a field.
    ignored: ClassVar[tuple[str, ...]] = ()
    # Structs of its pNext chain whose members it has as its own. One is left out while they are all None.
    chained: ClassVar[tuple[str, ...]] = ()


class Section(NamedTuple):
    """The part of a trace that holds one kind of object: its attribute, and what one of them is called."""

    attribute: str
    noun: str

    @property
    def key(self) -> str:
        return re.sub("_(.)", lambda match: match[1].upper(), self.attribute)


BUFFERS = Section("buffers", "buffer")
BUFFER_VIEWS = Section("buffer_views", "buffer view")
IMAGES = Section("images", "image")
IMAGE_VIEWS = Section("image_views", "image view")
SAMPLERS = Section("samplers", "sampler")
RENDER_PASSES = Section("render_passes", "render pass")
FRAMEBUFFERS = Section("framebuffers", "framebuffer")
SET_LAYOUTS = Section("set_layouts", "set layout")
PIPELINE_LAYOUTS = Section("pipeline_layouts", "pipeline layout")
PIPELINES = Section("pipelines", "pipeline")
SHADER_OBJECTS = Section("shader_objects", "shader object")
MODULES = Section("modules", "module")
DESCRIPTOR_SETS = Section("descriptor_sets", "descriptor set")
EVENTS = Section("events", "event")
QUERY_POOLS = Section("query_pools", "query pool")
STRUCTURES = Section("acceleration_structures", "acceleration structure")
COMMAND_LAYOUTS = Section("indirect_commands_layouts", "indirect commands layout")
COMMAND_BUFFERS = Section("command_buffers", "command buffer")

# A field of one of these types refers to an object. An empty name of a layout is still to be derived.
BufferName = Annotated[str, BUFFERS]
BufferViewName = Annotated[str, BUFFER_VIEWS]
ImageName = Annotated[str, IMAGES]
ImageViewName = Annotated[str, IMAGE_VIEWS]
SamplerName = Annotated[str, SAMPLERS]
RenderPassName = Annotated[str, RENDER_PASSES]
FramebufferName = Annotated[str, FRAMEBUFFERS]
SetLayoutName = Annotated[str, SET_LAYOUTS]
PipelineLayoutName = Annotated[str, PIPELINE_LAYOUTS]
PipelineName = Annotated[str, PIPELINES]
ShaderObjectName = Annotated[str, SHADER_OBJECTS]
ModuleName = Annotated[str, MODULES]
DescriptorSetName = Annotated[str, DESCRIPTOR_SETS]
EventName = Annotated[str, EVENTS]
QueryPoolName = Annotated[str, QUERY_POOLS]
StructureName = Annotated[str, STRUCTURES]
CommandLayoutName = Annotated[str, COMMAND_LAYOUTS]
CommandBufferName = Annotated[str, COMMAND_BUFFERS]


class Shape(NamedTuple):
    """What an annotation says. One of `section`, `item` and `kind` is set: a reference, a collection or a type."""

    annotation: Any
    section: Section | None = None
    item: "Shape | None" = None
    kind: Any = None
    is_optional: bool = False

    @property
    def record(self) -> type[Record] | None:
        return self.kind if isinstance(self.kind, type) and issubclass(self.kind, Record) else None


def shape_of(annotation: Any) -> Shape:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return Shape(annotation, section=arguments[1])
    if origin in (typing.Union, types.UnionType) and arguments[1:] == (type(None),):
        return shape_of(arguments[0])._replace(annotation=annotation, is_optional=True)
    if origin in (list, dict):
        return Shape(annotation, item=shape_of(arguments[-1]))
    return Shape(annotation, kind=annotation)


class RecordField(NamedTuple):
    """How one field of a record is read and written."""

    attribute: str
    key: str
    shape: Shape
    is_required: bool
    default: Any


@cache
def fields_of(kind: type[Record]) -> dict[str, RecordField]:
    """By their keys, which are Vulkan's names."""
    return {
        field.encode_name: RecordField(
            field.name, field.encode_name, shape_of(field.type), field.required, field.default
        )
        for field in msgspec.structs.fields(kind)
    }


def _can_refer(shape: Shape) -> bool:
    if shape.item:
        return _can_refer(shape.item)
    return bool(shape.section or (shape.record and _referring_fields(shape.record)))


@cache
def _referring_fields(kind: type[Record]) -> list[RecordField]:
    return [field for field in fields_of(kind).values() if _can_refer(field.shape)]


Reference = tuple[Section, str, Keys]


@cache
def has_references(kind: type[Record]) -> bool:
    return bool(_referring_fields(kind))


def references(record: Record) -> list[Reference]:
    """Each object that a record names, with the keys that lead to the name."""
    found: list[Reference] = []
    for attribute, key, shape, _, _ in _referring_fields(type(record)):
        _collect(getattr(record, attribute), shape, (key,), found)
    return found


def _collect(value: Any, shape: Shape, keys: Keys, found: list[Reference]) -> None:
    if shape.section:
        if value or (value is not None and shape.section not in (SET_LAYOUTS, PIPELINE_LAYOUTS)):
            found.append((shape.section, value, keys))
    elif not value:
        return
    elif shape.item:
        for key, member in (
            ((str(key), member) for key, member in value.items()) if isinstance(value, dict) else enumerate(value)
        ):
            _collect(member, shape.item, (*keys, key), found)
    else:
        found += [(section, name, keys + inner) for section, name, inner in references(value)]
