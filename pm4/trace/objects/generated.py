"""Indirect commands layouts, which say what a sequence of device-generated commands consists of."""

from pm4.trace.record import PipelineLayoutName, Record
from pm4.trace.scalars import U32, Enumerant, Flags, ShaderStages
from pm4.vk.registry import COMPUTE_BIND_POINT, GRAPHICS_BIND_POINT, RAY_BIND_POINT


class IndirectCommandsTokenType(Enumerant):
    """Vulkan's VkIndirectCommandsTokenTypeEXT."""


class IndirectCommandsLayoutUsage(Flags):
    """Vulkan's VkIndirectCommandsLayoutUsageFlagBitsEXT."""


class IndirectCommandsInputMode(Flags):
    """Vulkan's VkIndirectCommandsInputModeFlagBitsEXT."""


class PushRange(Record):
    """Bytes of the push constants."""

    stage_flags: ShaderStages
    size: U32
    offset: U32 = 0


class PushConstantToken(Record):
    """Vulkan's VkIndirectCommandsPushConstantTokenEXT."""

    update_range: PushRange


class VertexBufferToken(Record):
    """Vulkan's VkIndirectCommandsVertexBufferTokenEXT."""

    vertex_binding_unit: U32 = 0


class IndexBufferToken(Record):
    """Vulkan's VkIndirectCommandsIndexBufferTokenEXT."""

    mode: IndirectCommandsInputMode = IndirectCommandsInputMode.of("VULKAN_INDEX_BUFFER")


class TokenData(Record):
    """What a token that sets state sets."""

    ignored = ("executionSet",)
    push_constant: PushConstantToken | None = None
    vertex_buffer: VertexBufferToken | None = None
    index_buffer: IndexBufferToken | None = None


class Token(Record):
    """One command of a sequence. Its arguments lie at `offset` in the sequence's record."""

    type: IndirectCommandsTokenType
    offset: U32 = 0
    data: TokenData | None = None


class IndirectCommandsLayout(Record):
    """The last token is the one that launches."""

    shader_stages: ShaderStages
    indirect_stride: U32
    tokens: list[Token]
    flags: IndirectCommandsLayoutUsage = IndirectCommandsLayoutUsage(0)
    pipeline_layout: PipelineLayoutName | None = None

    def has(self, *types: str) -> bool:
        return any(token.type in types for token in self.tokens)

    @property
    def bind_point(self) -> int:
        if self.has("DISPATCH"):
            return COMPUTE_BIND_POINT
        return RAY_BIND_POINT if self.has("TRACE_RAYS2") else GRAPHICS_BIND_POINT
