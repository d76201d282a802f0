"""Two drivers' own work for one command, where they go different ways about it."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from pm4.analysis.compare.differences import Difference, Remark, Unverified, Weight, changes_result
from pm4.analysis.compare.engine import Outcome
from pm4.analysis.compare.steps import Step
from pm4.analysis.compare.touches import Touches, touches
from pm4.analysis.diff.addresses import DumpPlaces
from pm4.execution.effects import Poll
from pm4.execution.pointers import PointerFollower
from pm4.execution.registers import DrawLaunch, Launch
from pm4.lowering.meta.clear_colours import packed
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support.dwords import DWORD_MASK
from pm4.vk.formats import texel_format

_ONE = 0x3F80_0000
_USUAL_TARGETS = (
    "R8G8B8A8_UNORM",
    "B8G8R8A8_UNORM",
    "R8G8B8A8_SRGB",
    "B8G8R8A8_SRGB",
    "A2B10G10R10_UNORM_PACK32",
    "R16G16B16A16_SFLOAT",
    "B10G11R11_UFLOAT_PACK32",
)
# The colours that a fill of DCC with one of these keys stands for, as floats.
_DCC_KEYS = {
    0: (0, 0, 0, 0),
    0x4040_4040: (0, 0, 0, _ONE),
    0x8080_8080: (_ONE, _ONE, _ONE, 0),
    0xC0C0_C0C0: (_ONE,) * 4,
    0x0202_0202: (_ONE,) * 4,
    0x0808_0808: (0, 0, 0, _ONE),
}


def _is_own(step: Step | None, places: DumpPlaces, images: Container[str], side: int) -> bool:
    """Whether it is a shader of the driver's for images, or a write into an image's metadata."""
    if step is None:
        return True
    work = step.transfer or step.work
    if isinstance(work, Launch):
        return not step.is_anchor
    place = None if isinstance(work, Poll) else places.others.at(work.destination) if side else None
    name = (place and place.symbol) if side or isinstance(work, Poll) else places.name_of(work.destination)
    return name in images


def _kind(step: Step) -> str:
    if isinstance(step.work, DrawLaunch):
        return "draw"
    if step.transfer and step.transfer.is_dma:
        return "fill of metadata"
    return "dispatch" if isinstance(step.work, Launch) else "write of a word"


def _method(steps: Sequence[Step]) -> str:
    kinds = Counter(map(_kind, steps))
    return ", ".join(kind if count == 1 else f"{kind} x {count}" for kind, count in kinds.items()) or "nothing"


def _compressed(dump: Dump) -> int:
    """How many of a capture's images have DCC or HTILE."""
    return sum(bool(image.compressed_levels) for image in dump.facts.images.values()) if dump.facts else 0


class OwnWork:
    """Compares two drivers' own work for one command as a whole."""

    def __init__(self, streams: tuple[Stream, Stream], places: DumpPlaces, is_same_driver: bool) -> None:
        self._places, self._is_same_driver = places, is_same_driver
        self._followers = [PointerFollower(stream) for stream in streams]
        self._images = {name for stream in streams if stream.dump.facts for name in stream.dump.facts.image_addresses}
        counts = [_compressed(stream.dump) for stream in streams]
        self._why = "" if counts[0] == counts[1] else f"DCC or HTILE is off in {'A' if counts[0] < counts[1] else 'B'}"

    def judged(self, group: list[Outcome]) -> list[Outcome]:
        """One driver does a command in one way. For two, the outcomes of its steps give way to one for them all."""
        own = [
            outcome
            for outcome in group
            if all(_is_own(step, self._places, self._images, side) for side, step in enumerate(outcome[:2]))
        ]
        if self._is_same_driver or not any(changes_result(outcome.remarks) for outcome in own):
            return group
        mine, theirs = [step for step, _, _ in own if step], [step for _, step, _ in own if step]
        remarks = list(self._remarks(mine, theirs))
        rest = [outcome for outcome in group if not any(outcome is other for other in own)]
        return [*rest, Outcome(mine[0] if mine else None, theirs[0] if theirs else None, remarks)]

    def _remarks(self, mine: list[Step], theirs: list[Step]) -> Iterator[Remark]:
        seen = [
            [touches(step, follower) for step in steps]
            for steps, follower in zip((mine, theirs), self._followers, strict=True)
        ]
        draws = [[touched for touched in side if touched.area] for side in seen]
        is_slow_clear = bool(draws[0]) != bool(draws[1]) and all(
            any((step.transfer and step.transfer.is_dma) or isinstance(step.work, Launch) for step in side)
            for side in (mine, theirs)
        )
        reason = self._why + (", so this clear is slow there" if self._why and is_slow_clear else "")
        methods = _method(mine), _method(theirs)
        other = f"{methods[1]} with other state" if methods[0] == methods[1] else methods[1]
        yield Difference("the driver's own work", methods[0], other, Weight.SPEED, reason=reason)
        first, second = (self._images_in(side, touched) for side, touched in enumerate(seen))
        is_only_metadata = not any(isinstance(step.work, Launch) and not step.transfer for step in (*mine, *theirs))
        if is_only_metadata and self._why:
            return
        if first and second and not (first <= second or second <= first):
            yield Difference("what the driver's own work touches", ", ".join(sorted(first)), ", ".join(sorted(second)))
        elif not (is_slow_clear and self._clear_alike(draws[0] or draws[1], seen[bool(draws[0])])):
            yield Unverified.OTHER_METHOD

    def _images_in(self, side: int, seen: list[Touches]) -> set[str]:
        addresses = [address for touched in seen for address in (*touched.written, *touched.reached)]
        names = (
            [(place := self._places.others.at(address)) and place.symbol for address in addresses]
            if side
            else map(self._places.name_of, addresses)
        )
        return {name for name in names if name}

    @staticmethod
    def _clear_alike(draws: list[Touches], fast: list[Touches]) -> bool:
        """Whether each slow clear's value is one that the fast ones give: as it is, as a pixel, or as a key of DCC."""
        given = [touched.values for touched in fast]
        keyed = [_DCC_KEYS.get(values[0] or 0) for values in given if len(values) == 1]

        def is_given(colour: tuple[int, ...]) -> bool:
            pixels = {packed(texel_format(name), colour) for name in _USUAL_TARGETS}
            words = {pixel & DWORD_MASK for pixel in pixels if pixel} | (
                {colour[-1]} if len(set(colour)) == 1 else set()
            )
            return colour in keyed or any(
                not words.isdisjoint(values) or tuple(values[-4:]) == colour for values in given if len(values) > 1
            )

        return all(
            is_given(tuple(value or 0 for value in [*draw.values[-1:] * 3, *draw.values][-4:])) for draw in draws
        )
