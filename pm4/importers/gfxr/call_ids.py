"""The numbers by which a .gfxr file names Vulkan's calls; facts of GFXReconstruct's file format."""

from pm4.trace.commands import COMMANDS, core_name

_VULKAN_CALLS = 0x1_1000

# Runs of consecutive numbers. Only the commands and the calls that importing needs are here.
_RUNS = {
    0x007: "GetPhysicalDeviceQueueFamilyProperties",
    0x012: "QueueSubmit",
    0x015: "AllocateMemory",
    0x01C: "BindBufferMemory",
    0x02F: "CreateQueryPool",
    0x032: "CreateBuffer",
    0x03B: "CreateShaderModule",
    0x042: "CreateComputePipelines",
    0x044: "CreatePipelineLayout",
    0x048: "CreateDescriptorSetLayout",
    0x04D: "AllocateDescriptorSets",
    0x04F: "UpdateDescriptorSets",
    0x055: "CreateCommandPool",
    0x058: "AllocateCommandBuffers",
    0x05A: "BeginCommandBuffer EndCommandBuffer ResetCommandBuffer",
    0x05D: """CmdBindPipeline CmdSetViewport CmdSetScissor CmdSetLineWidth CmdSetDepthBias CmdSetBlendConstants
        CmdSetDepthBounds CmdSetStencilCompareMask CmdSetStencilWriteMask CmdSetStencilReference
        CmdBindDescriptorSets CmdBindIndexBuffer CmdBindVertexBuffers CmdDraw CmdDrawIndexed CmdDrawIndirect
        CmdDrawIndexedIndirect CmdDispatch CmdDispatchIndirect CmdCopyBuffer CmdCopyImage CmdBlitImage
        CmdCopyBufferToImage CmdCopyImageToBuffer CmdUpdateBuffer CmdFillBuffer CmdClearColorImage
        CmdClearDepthStencilImage CmdClearAttachments CmdResolveImage CmdSetEvent CmdResetEvent CmdWaitEvents
        CmdPipelineBarrier CmdBeginQuery CmdEndQuery CmdResetQueryPool CmdWriteTimestamp CmdCopyQueryPoolResults
        CmdPushConstants CmdBeginRenderPass CmdNextSubpass CmdEndRenderPass CmdExecuteCommands""",
    0x08A: "BindBufferMemory2",
    0x08D: "CmdSetDeviceMask CmdDispatchBase",
    0x097: "GetPhysicalDeviceQueueFamilyProperties2",
    0x09E: "CreateDescriptorUpdateTemplate",
    0x0A0: "UpdateDescriptorSetWithTemplate",
    0x0CA: "GetPhysicalDeviceQueueFamilyProperties2KHR",
    0x0CE: "CmdSetDeviceMaskKHR CmdDispatchBaseKHR",
    0x0DC: "CmdPushDescriptorSetKHR CmdPushDescriptorSetWithTemplateKHR CreateDescriptorUpdateTemplateKHR",
    0x0E0: "UpdateDescriptorSetWithTemplateKHR",
    0x0E2: "CmdBeginRenderPass2KHR CmdNextSubpass2KHR CmdEndRenderPass2KHR",
    0x0F6: "BindBufferMemory2KHR",
    0x0F9: "CmdDrawIndirectCountKHR CmdDrawIndexedIndirectCountKHR",
    0x100: "CmdDebugMarkerBeginEXT CmdDebugMarkerEndEXT CmdDebugMarkerInsertEXT",
    0x109: "CmdBeginConditionalRenderingEXT CmdEndConditionalRenderingEXT",
    0x128: "CmdBeginDebugUtilsLabelEXT CmdEndDebugUtilsLabelEXT CmdInsertDebugUtilsLabelEXT",
    0x137: "CmdWriteBufferMarkerAMD",
    0x14F: """CmdBindTransformFeedbackBuffersEXT CmdBeginTransformFeedbackEXT CmdEndTransformFeedbackEXT
        CmdBeginQueryIndexedEXT CmdEndQueryIndexedEXT CmdDrawIndirectByteCountEXT""",
    0x17C: "CmdDrawIndirectCount CmdDrawIndexedIndirectCount",
    0x17F: "CmdBeginRenderPass2 CmdNextSubpass2 CmdEndRenderPass2",
    0x192: "CmdBuildAccelerationStructuresKHR",
    0x19C: "CmdTraceRaysKHR",
    0x21D: """CmdCopyBuffer2KHR CmdCopyImage2KHR CmdCopyBufferToImage2KHR CmdCopyImageToBuffer2KHR CmdBlitImage2KHR
        CmdResolveImage2KHR""",
    0x22B: """CmdSetEvent2KHR CmdResetEvent2KHR CmdWaitEvents2KHR CmdPipelineBarrier2KHR CmdWriteTimestamp2KHR
        QueueSubmit2KHR CmdWriteBufferMarker2AMD""",
    0x24B: "CmdBeginRenderingKHR CmdEndRenderingKHR",
    0x252: """CmdSetEvent2 CmdResetEvent2 CmdWaitEvents2 CmdPipelineBarrier2 CmdWriteTimestamp2 QueueSubmit2
        CmdCopyBuffer2 CmdCopyImage2 CmdCopyBufferToImage2 CmdCopyImageToBuffer2 CmdBlitImage2 CmdResolveImage2
        CmdBeginRendering CmdEndRendering CmdSetCullMode CmdSetFrontFace CmdSetPrimitiveTopology
        CmdSetViewportWithCount CmdSetScissorWithCount CmdBindVertexBuffers2 CmdSetDepthTestEnable
        CmdSetDepthWriteEnable CmdSetDepthCompareOp CmdSetDepthBoundsTestEnable CmdSetStencilTestEnable
        CmdSetStencilOp CmdSetRasterizerDiscardEnable CmdSetDepthBiasEnable CmdSetPrimitiveRestartEnable""",
    0x2AE: "CmdDrawMeshTasksEXT CmdDrawMeshTasksIndirectEXT CmdDrawMeshTasksIndirectCountEXT",
    0x2CA: "CmdBindShadersEXT",
    0x2DF: "CmdBindDescriptorSets2KHR CmdPushConstants2KHR CmdPushDescriptorSet2KHR",
    0x304: "CmdPushDescriptorSet CmdPushDescriptorSetWithTemplate",
    0x308: "CmdBindDescriptorSets2 CmdPushConstants2 CmdPushDescriptorSet2",
    0x337: "CmdBindDescriptorBuffersEXT CmdSetDescriptorBufferOffsetsEXT",
}

CALL_NAMES = {
    _VULKAN_CALLS + first + i: f"vk{name}" for first, names in _RUNS.items() for i, name in enumerate(names.split())
}
# These take their parameters in one struct, and are imported as the commands that they extend.
OTHER_FORMS = {
    "vkCmdBindDescriptorSets2": "vkCmdBindDescriptorSets",
    "vkCmdPushConstants2": "vkCmdPushConstants",
    "vkCmdPushDescriptorSet2": "vkCmdPushDescriptorSet",
    "vkCmdPushDescriptorSetWithTemplate": "vkCmdPushDescriptorSet",
}
DECODED = {
    name
    for name in CALL_NAMES.values()
    if not name.startswith("vkCmd") or core_name(name) in COMMANDS or core_name(name) in OTHER_FORMS
}
