"""An image's layout: each level's registers as a target, and where the fills of its first use find its metadata."""

from collections import Counter
from collections.abc import Iterator

from pm4.capture.driver_process import Repeat
from pm4.capture.probes.plan import Json, Plan, Results, Step
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.effects import Transfer
from pm4.execution.registers import DispatchLaunch
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Target
from pm4.hardware.targets import address_register
from pm4.lowering.drawing.target_registers import target_runs
from pm4.lowering.meta.metadata import MASKED_CLEAR_BYTES
from pm4.radv.facts import Extent, ImageFacts, LevelFacts
from pm4.support.dwords import ADDRESS_MASK
from pm4.trace.json.to_json import compact_json
from pm4.trace.model import Trace
from pm4.trace.objects.images import Image, ImageUsage, aspects_of
from pm4.trace.objects.subresources import COLOUR, DEPTH, STENCIL
from pm4.vk.formats import texel_format

_AS_TARGET = ImageUsage.of("COLOR_ATTACHMENT DEPTH_STENCIL_ATTACHMENT")
_PLAIN_FMASKS = (0x0202_0202, 0xE4E4_E4E4, 0x7654_3210)
_DRAWN_AS_INTEGERS = ("E5B9G9R9_UFLOAT_PACK32", "R4G4_UNORM_PACK8")  # Not every chip can have these as attachments.
_ODD_COLOURS = {True: {"uint32": [5] * 4}, False: {"float32": [0.3] * 4}}  # No key of DCC stands for these.
_COMPRESSION_SWITCHES = {
    "CB_COLOR0_INFO": "dcc_enable",
    "CB_COLOR0_FDCC_CONTROL": "fdcc_enable",
    "DB_Z_INFO": "tile_surface_enable",
}


def _as_target(plan: Plan, name: str, level: int) -> list[Json]:
    """Depth is bound in the general layout, in which only an HTILE that shaders can read stays in use."""
    format, pixel = texel_format(plan.trace.images[name].format), {"width": 1, "height": 1}
    if format.is_compressed or format.name in _DRAWN_AS_INTEGERS:
        region = {"imageExtent": pixel, "imageSubresource": {"mipLevel": level}}
        return [{"cmd": "vkCmdCopyBufferToImage", "srcBuffer": plan.spare, "dstImage": name, "regions": [region]}]
    view = plan.add("imageViews", {"image": name, "subresourceRange": {"baseMipLevel": level, "levelCount": 1}})
    aspects = {"depthAttachment": format.has_depth, "stencilAttachment": format.has_stencil}
    attachments: Json = {key: {"imageView": view} for key, has_it in aspects.items() if has_it}
    colour = {"colorAttachments": [{"imageView": view, "imageLayout": "COLOR_ATTACHMENT_OPTIMAL"}]}
    cleared = {"clearValue": {"color": {"uint32": [0] * 4}}, "aspectMask": int(aspects_of(format.name))}
    nothing = {"rect": {"extent": {"width": 0, "height": 0}}}
    return [
        {"cmd": "vkCmdBeginRendering", "renderArea": {"extent": pixel}, **(attachments or colour)},
        {"cmd": "vkCmdClearAttachments", "attachments": [cleared], "rects": [nothing]},
        {"cmd": "vkCmdEndRendering"},
    ]


def _blit_to(plan: Plan, name: str, level: int) -> list[Json]:
    """Later drivers bind an image that was not made for drawing only as a target of their own work."""
    image = plan.trace.images[name]
    if not image.usage or image.usage & _AS_TARGET or texel_format(image.format).is_compressed:
        return []
    part = {"mipLevel": level, "aspectMask": int(aspects_of(image.format))}
    corners = [{}, {"x": 1, "y": 1, "z": 1}]
    region = {"srcSubresource": part, "dstSubresource": part, "srcOffsets": corners, "dstOffsets": corners}
    images = {"srcImage": name, "dstImage": name, "dstImageLayout": "TRANSFER_DST_OPTIMAL"}
    return [{"cmd": "vkCmdBlitImage", **images, "regions": [region]}]


def first_of_like_images(trace: Trace) -> dict[str, str]:
    """For each image, the first that was made in the same way. Only their addresses and swizzles differ."""
    firsts: dict[bytes, str] = {}
    return {name: firsts.setdefault(compact_json(image), name) for name, image in trace.images.items()}


def _levels(plan: Plan, name: str) -> list[Json]:
    commands: list[Json] = []
    for level in range(plan.trace.images[name].mip_levels):
        commands += plan.step((name, "target", level), *_as_target(plan, name, level))
        commands += plan.step((name, "blit", level), *_blit_to(plan, name, level))
    return commands


def add_images(plan: Plan, first: str, others: list[str]) -> None:
    """Of the images that are like the first, only the levels have to be probed."""
    plan.repeats[plan.submit(_levels(plan, first))] = Repeat(first, others, is_of_images=True)
    plan.submit(_first_uses(plan, first))


def _first_uses(plan: Plan, name: str) -> list[Json]:
    image = plan.trace.images[name]
    format, commands = texel_format(image.format), list[Json]()
    # No driver takes the aspects apart in the general layout.
    layout = "COLOR_ATTACHMENT_OPTIMAL" if format.is_colour else "GENERAL"

    def first_use(**part: int) -> Json:
        # With one aspect, HTILE is not simply filled.
        part["aspectMask"] = COLOUR if format.is_colour else DEPTH | STENCIL
        return {
            "cmd": "vkCmdPipelineBarrier2",
            "imageMemoryBarriers": [{"image": name, "newLayout": layout, "subresourceRange": part}],
        }

    for level in range(image.mip_levels):
        commands += plan.step((name, "first use", level), first_use(baseMipLevel=level, levelCount=1))
    commands += plan.step((name, "first use"), first_use())
    if format.is_colour and not format.is_compressed:
        clear = {
            "cmd": "vkCmdClearColorImage",
            "image": name,
            "imageLayout": layout,
            "color": _ODD_COLOURS[format.is_integer],
        }
        commands += plan.step((name, "fast clear"), clear | {"ranges": [{"levelCount": 1}]})
    return commands


def _fills(step: Step, base: int) -> Iterator[tuple[Extent, int]]:
    for effect in step.effects:
        if isinstance(effect, Transfer) and effect.is_dma:
            yield (effect.destination - base, effect.size), effect.data[0]
        elif isinstance(effect, DispatchLaunch):
            state = dispatch_state(effect)
            low, high, third, fourth = (word or 0 for word in state.user_data[-4:])
            start = ((low | high << 32) & ADDRESS_MASK) - base
            if state.groups and not state.last_group:  # Only the masked clear of HTILE has whole groups.
                yield (start, state.groups[0] * MASKED_CLEAR_BYTES), third
            else:
                yield (start, third + 16), fourth


def _written(step: Step) -> list[int]:
    """Where the driver writes the words that it keeps behind the image."""
    return [effect.destination for effect in step.effects if isinstance(effect, Transfer) and not effect.is_dma]


def _level(results: Results, step: Step, base: int, is_colour: bool) -> LevelFacts:
    """A register's first write counts. A later one is for a fast clear."""
    values = {write.name: write.value for packet in reversed(step.packets) for write in packet.registers}
    if not is_colour and step.launches:  # It is not written again if the last target had the same.
        values.setdefault("DB_Z_INFO", results.value(step.launches[0], "DB_Z_INFO"))
    names = [register.name for run in target_runs(Target(results.gpu, Queue.GRAPHICS), is_colour) for register in run]
    facts, addresses = LevelFacts(), Counter[str]()
    for name in names:
        low, is_high = address_register(name)
        if low:
            addresses[low] |= values.get(name, 0) << (40 if is_high else 8)
        elif values.get(name):
            facts.registers[name] = values[name]
    facts.offsets = {name: (address - base) % (1 << 40) for name, address in addresses.items() if address}
    return facts


def _target_step(results: Results, name: str, level: int) -> Step:
    step = results.steps[name, "target", level]
    is_bound = any(
        write.value
        for packet in step.packets
        for write in packet.registers
        if write.name in ("CB_COLOR0_BASE", "DB_Z_READ_BASE", "DB_STENCIL_READ_BASE")
    )
    return step if is_bound or not results.steps[name, "blit", level].launches else results.steps[name, "blit", level]


def _has(results: Results, level: LevelFacts, register: str, field: str) -> bool:
    return register in level.registers and bool(results.table[register].unpack(level.registers[register]).get(field))


def _read_colour(results: Results, name: str, base: int, facts: ImageFacts) -> None:
    """CMASK is filled first, then FMASK, then DCC with zeros, then what is left of DCC."""
    for level in range(facts.compressed_levels):
        fills = _fills(results.steps[name, "first use", level], base)
        facts.metadata.append(next((extent for extent, value in fills if value == 0), (0, 0)))
    for i, (extent, value) in enumerate(_fills(results.steps[name, "first use"], base)):
        if value in _PLAIN_FMASKS:
            facts.fmask = extent
        elif value == 0:
            if extent not in facts.metadata:
                facts.metadata.append(extent)
        elif i == 0:
            facts.cmask = extent
        else:
            facts.dcc_tail = extent
    # Unless shaders can store to it, the driver notes of each target that it is compressed.
    facts.has_dcc_stores = bool(facts.compressed_levels) and not _written(_target_step(results, name, 0))
    for launch in results.steps.get((name, "fast clear"), Step([], [])).launches:
        if (
            launch.is_dispatch
            and len(given := dispatch_state(launch).user_data) > results.driver.reserved_user_data(results.gpu.chip) + 6
        ):
            facts.dcc_block = given[-6] or 1, given[-5] or 1


def read_levels(results: Results, name: str, image: Image, base: int) -> list[LevelFacts]:
    is_colour, steps = texel_format(image.format).is_colour, range(image.mip_levels)
    return [_level(results, _target_step(results, name, level), base & ADDRESS_MASK, is_colour) for level in steps]


def read_image(results: Results, name: str, image: Image, base: int, size: int) -> ImageFacts:
    is_colour, base = texel_format(image.format).is_colour, base & ADDRESS_MASK
    facts = ImageFacts(read_levels(results, name, image, base))
    facts.compressed_levels = (
        sum(any(_has(results, level, *switch) for switch in _COMPRESSION_SWITCHES.items()) for level in facts.levels)
        * results.gpu.chip.has_htile
    )
    facts.values_offset = min(_written(results.steps[name, "first use"]), default=base + size) - base & ~7
    if is_colour:
        _read_colour(results, name, base, facts)
    elif facts.compressed_levels:
        levels = (results.steps[name, "first use", i] for i in range(facts.compressed_levels))
        facts.metadata = [next(_fills(step, base), ((0, 0), 0))[0] for step in levels]
        facts.all_htile = next(_fills(results.steps[name, "first use"], base))[0]
        facts.tc_compatible_htile = not _has(results, facts.levels[0], "DB_RENDER_CONTROL", "depth_compress_disable")
    return facts
