"""An image as the driver lays it out: which metadata it has, where that is, and in which layouts it is in use."""

import operator
from enum import Enum, IntEnum, auto
from functools import cached_property, reduce
from itertools import accumulate

from pm4.hardware import flush_bits
from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX9, GFX10, GFX11, GFX12
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.cs.barrier_flushes import Memory
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.image.estimates import READ_BY_SHADERS, estimated_layout, has_rate_htile, usage_of
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.radv.facts import ImageFacts, LevelFacts
from pm4.support.dwords import DWORD_MASK, log2
from pm4.trace.model import Trace
from pm4.trace.objects.images import ImageUsage
from pm4.trace.objects.subresources import View
from pm4.vk.formats import texel_format
from pm4.vk.registry import REMAINING

GRAPHICS_QUEUE, COMPUTE_QUEUE, ALL_QUEUES = 1, 2, 0xFF  # Masks of queue families.
PLAIN_LAYOUT = "PLAIN"  # No layout of Vulkan's: the driver's own, for a target whose DCC it has just written out.
DECOMPRESSING_LAYOUT = "DECOMPRESSING"  # Another of its own, for a target whose FMASK or HTILE a draw is writing out.
LAYOUT = "the image's layout"
_WRITABLE = ImageUsage.of("TRANSFER_DST COLOR_ATTACHMENT DEPTH_STENCIL_ATTACHMENT STORAGE")
_TARGET_LAYOUTS = {f"{prefix}ATTACHMENT_OPTIMAL" for prefix in ("", "COLOR_", "DEPTH_", "STENCIL_", "DEPTH_STENCIL_")}
_FEEDBACK_LOOP = "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL"


class ImageWord(Enum):
    """The words that the driver keeps behind an image for each level, in their order (radv_image_alloc_values)."""

    NEEDS_ELIMINATING = auto()
    NEEDS_DECOMPRESSING = auto()
    CLEAR_VALUE = auto()
    CLEARED_TO_ZERO = auto()
    HIZ_IS_VALID = auto()


class Fmask(IntEnum):
    """How far FMASK compresses an image's samples."""

    EXPANDED, READABLE, COMPRESSED = range(3)


def _last_level(view: View) -> int:
    """As radv_image_is_pipe_misaligned reckons it, which takes VK_REMAINING_MIP_LEVELS for a count, and wraps round."""
    return view.level + (REMAINING if view.is_open_ended else view.levels) - 1 & DWORD_MASK


class Surface:
    """`facts` are from a probe, unless `is_estimated`."""

    def __init__(
        self,
        trace: Trace,
        name: str,
        chip: Chip,
        addresses: AddressSpace,
        facts: ImageFacts | None,
        address: int | None,
        driver: Driver,
    ) -> None:
        self.name, self.image, self.chip = name, trace.images[name], chip
        self.driver = driver
        self.format = texel_format(self.image.format)
        self.usage = usage_of(self.image)
        self.has_rate_htile = has_rate_htile(trace, self.image, chip)
        self.is_estimated = facts is None
        self.facts = facts = facts or estimated_layout(trace, self.image, chip)
        self.address = addresses.image(name, self.size, address)
        self.has_dcc = self.format.is_colour and facts.compressed_levels > 0
        self.has_htile = not self.format.is_colour and facts.compressed_levels > 0
        self.tc_compatible_cmask = bool(facts.fmask) and self._can_shaders_read_cmask()
        self.can_fast_clear = driver.uses_fast_clears and self._can_fast_clear()
        # Whether a fast clear keeps its colour in each block's first pixel ("comp-to-single"), not in a register.
        self.comp_to_single = (
            chip.has_dcc_stores
            and self.has_dcc
            and self.can_fast_clear
            and (self.format.block_bytes > 2 or chip.allows_rbplus)
        )
        self._values = self._place_values()
        self._first_incoherent_level = self._find_incoherent_level()

    def level_facts(self, level: int) -> LevelFacts:
        """An invalid trace may name a level that the image lacks."""
        return self.facts.levels[min(level, len(self.facts.levels) - 1)] if self.facts.levels else LevelFacts()

    @property
    def size(self) -> int:
        """Its bytes, with the words that the driver keeps behind it."""
        return self.facts.values_offset + 32 * self.image.mip_levels

    def is_for(self, usages: str) -> bool:
        return bool(self.usage & ImageUsage.of(usages))

    @property
    def estimated(self) -> str | None:
        return LAYOUT if self.is_estimated else None

    @property
    def is_renderable(self) -> bool:
        is_wide_volume = self.image.image_type == "3D" and self.format.is_compressed and self.format.block_bytes == 16
        is_texture_only = (
            self.format.has_depth and self.format.has_stencil and not self.is_for("DEPTH_STENCIL_ATTACHMENT")
        )
        is_texture_only &= not self.driver.does(Behaviour.DRAWS_TO_ANY_DEPTH)
        return self.format.block_bytes != 12 and not (
            is_wide_volume if self.chip.has_swizzle_modes else is_texture_only
        )

    @cached_property
    def coarse_tests(self) -> list[str]:
        """From gfx12 on, HiZ and HiS take the place of HTILE's ranges of depth and stencil."""
        if self.is_estimated:
            return ["HIZ"] if self.format.has_depth and not self.chip.has_htile else []
        return [part for part in ("HIZ", "HIS") if f"PA_SC_{part}_INFO" in self.facts.levels[0].registers]

    @property
    def stores_expand_htile(self) -> bool:
        """Whether the hardware keeps HTILE right when a shader writes the image, and the driver counts on that."""
        is_simple = self.image.samples == 1 and not self.format.has_stencil
        return self.driver.does(Behaviour.FIXES_METADATA_IF_WHOLE) and self.chip.generation >= GFX11 and is_simple

    @property
    def hides_samples(self) -> bool:
        """Whether shaders cannot read its samples until FMASK has been decompressed."""
        return bool(self.facts.fmask) and not self.tc_compatible_cmask

    @property
    def htile_holds_stencil(self) -> bool:
        return self.format.has_stencil or (
            self.has_rate_htile if self.chip.has_swizzle_modes else self.facts.tc_compatible_htile
        )

    @property
    def changes_sign_in_views(self) -> bool:
        signs = {
            texel_format(name).numeric in ("SNORM", "SINT", "SSCALED")
            for name in (self.image.format, *self.image.view_formats)
        }
        return self.has_dcc and len(signs) > 1 and self.chip.has_fmask

    def _can_shaders_read_cmask(self) -> bool:
        if self.chip.generation == GFX9 and self.image.samples > 2:
            return False
        return (
            self.chip.has_dcc
            and self.is_for(READ_BY_SHADERS)
            and (self.chip.has_dcc_stores or not self.is_for("STORAGE"))
        )

    def _can_fast_clear(self) -> bool:
        if self.image.image_type == "3D" or (self.facts.cmask and self.format.block_bytes > 8):
            return False
        # CMASK alone does not work with RB+ on gfx8.
        return (
            self.has_htile
            or self.has_dcc
            or (bool(self.facts.cmask) and (self.chip.has_swizzle_modes or not self.chip.has_rbplus))
        )

    def _place_values(self) -> dict[ImageWord, tuple[int, int]]:
        uses_registers = bool(self.facts.cmask) or (self.has_dcc and not self.comp_to_single)
        guards_hiz = self.driver.does(Behaviour.GUARDS_HIZ) and "HIZ" in self.coarse_tests and self.format.has_stencil
        is_immune = (
            self.driver.does(Behaviour.KNOWS_ZRANGE_BUG)
            and self.chip.generation == GFX9
            and not self.htile_holds_stencil
        )
        words = {
            ImageWord.NEEDS_ELIMINATING: (8, uses_registers),
            ImageWord.NEEDS_DECOMPRESSING: (8, self.has_dcc and not self.facts.has_dcc_stores),
            ImageWord.CLEAR_VALUE: (8, uses_registers or self.has_htile),
            ImageWord.CLEARED_TO_ZERO: (
                4,
                self.facts.tc_compatible_htile and self.chip.has_zrange_bug and not is_immune,
            ),
            ImageWord.HIZ_IS_VALID: (4, guards_hiz),
        }
        sizes = {name: size for name, (size, is_there) in words.items() if is_there}
        starts = accumulate((size * self.image.mip_levels for size in sizes.values()), initial=self.facts.values_offset)
        return {name: (start, size) for (name, size), start in zip(sizes.items(), starts, strict=False)}

    def value_address(self, name: ImageWord, level: int) -> GpuAddress | None:
        """Where one of the words is that the driver keeps for each level, if the image has it."""
        start, size = self._values.get(name, (0, 0))
        return self.at(start, name.name.lower().replace("_", " ") + " word") + size * level if size else None

    def at(self, offset: int, part: str) -> GpuAddress:
        """Where the layout is estimated, each part is a place of its own."""
        if self.is_estimated:
            return GpuAddress(self.address.stand_in + offset, f"the {part} of image {self.name}")
        return self.address + offset

    def is_compressed_at(self, level: int) -> bool:
        return level < self.facts.compressed_levels

    def _find_incoherent_level(self) -> int | None:
        """The first level whose metadata the render backends do not read through L2."""
        image, chip, samples = self.image, self.chip, log2(self.image.samples)
        if not chip.has_gcr:
            is_simple = (
                image.samples == 1
                and self.is_for("COLOR_ATTACHMENT DEPTH_STENCIL_ATTACHMENT")
                and not self.format.has_stencil
            )
            return None if chip.generation == GFX9 and is_simple else 0
        size = log2(self.format.block_bytes) + samples
        if chip.generation == GFX10:
            size = min(2 + samples if self.format.has_depth and image.array_layers >= 8 else size, 6)
        overlap = max(size + log2(chip.pipes) - 8, 0)
        is_misaligned = overlap > 0 if self.format.has_depth else min(samples, overlap) > max(samples - 1, 0)
        is_read_compressed = self.facts.tc_compatible_htile or self.has_dcc or self.tc_compatible_cmask
        if is_read_compressed and (is_misaligned or not chip.has_l2_coherent_backends):
            return 0
        has_tail = chip.generation >= GFX11 and image.mip_levels > 1 and self.facts.compressed_levels
        return self.facts.compressed_levels if has_tail else None

    def memory(self, view: View | None = None) -> Memory:
        """What a barrier needs to know of these levels, or of the whole image."""
        first = self._first_incoherent_level
        is_coherent = first is None
        if view and GFX10 <= self.chip.generation < GFX12:
            is_coherent = _last_level(view) < (DWORD_MASK if first is None else first)
        backend = flush_bits.FLUSH_COLOUR if self.format.is_colour else flush_bits.FLUSH_DEPTH
        return Memory(
            is_coherent,
            flush_bits.FLUSH_COLOUR_METADATA if self.has_dcc or self.facts.cmask or self.facts.fmask else 0,
            flush_bits.FLUSH_DEPTH_METADATA if self.has_htile else 0,
            is_image=True,
            written_by_backends=0 if self.is_for("STORAGE") else backend,
        )

    def queues(self, owner: int) -> int:
        """The families that may use it, while those of `owner` own it."""
        if self.image.sharing_mode == "EXCLUSIVE":
            return owner
        return reduce(
            operator.or_, (1 << index if index < 8 else ALL_QUEUES for index in self.image.queue_family_indices), 0
        )

    def uses_htile(self, layout: str, queues: int) -> bool:
        is_readable = self.facts.tc_compatible_htile
        if layout in ("GENERAL", "SHARED_PRESENT"):
            return is_readable and bool(queues & GRAPHICS_QUEUE)
        is_only_target = (
            layout in _TARGET_LAYOUTS
            or (layout == "TRANSFER_DST_OPTIMAL" and queues == GRAPHICS_QUEUE)
            or (
                layout in ("READ_ONLY_OPTIMAL", "DEPTH_STENCIL_READ_ONLY_OPTIMAL")
                and not self.is_for("SAMPLED INPUT_ATTACHMENT")
            )
        )
        return (
            self.has_htile and layout not in (_FEEDBACK_LOOP, DECOMPRESSING_LAYOUT) and (is_readable or is_only_target)
        )

    def uses_dcc(self, level: int, layout: str, queues: int) -> bool:
        if not (self.has_dcc and self.is_compressed_at(level)) or layout in (_FEEDBACK_LOOP, PLAIN_LAYOUT):
            return False
        may_be_stored_to = layout in ("TRANSFER_DST_OPTIMAL", "GENERAL") and queues & COMPUTE_QUEUE
        return not (may_be_stored_to and not self.facts.has_dcc_stores) and (
            self.chip.has_dcc_stores or layout != "GENERAL"
        )

    def may_be_fast_cleared(self, layout: str, queues: int) -> bool:
        if (
            self.driver.does(Behaviour.FAST_CLEARS_ANYWHERE)
            and self.comp_to_single
            and (self.image.samples == 1 or not self.chip.has_fmask)
        ):
            return self.uses_dcc(0, layout, queues) and bool(self.usage & _WRITABLE)
        is_target = layout in ("COLOR_ATTACHMENT_OPTIMAL", "ATTACHMENT_OPTIMAL") and bool(self.usage & _WRITABLE)
        return is_target and (queues == GRAPHICS_QUEUE or self.comp_to_single)

    def fmask_use(self, layout: str, queues: int) -> Fmask:
        if not self.facts.fmask or layout == "GENERAL" or (layout == "TRANSFER_DST_OPTIMAL" and queues & COMPUTE_QUEUE):
            return Fmask.EXPANDED
        if self.tc_compatible_cmask:
            return Fmask.COMPRESSED
        if layout in ("SHADER_READ_ONLY_OPTIMAL", "TRANSFER_SRC_OPTIMAL"):
            return Fmask.READABLE
        return Fmask.COMPRESSED if queues == GRAPHICS_QUEUE and layout != _FEEDBACK_LOOP else Fmask.EXPANDED
