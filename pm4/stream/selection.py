"""Keeping to some of a stream's packets."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from pm4.packets.engines import bare_name
from pm4.packets.layout import Layout
from pm4.stream.dump import DumpBuffer
from pm4.stream.follow_ibs import Enter, Return, StreamEvent
from pm4.stream.packet_runs import Run
from pm4.support.memo import Memo


def select(
    events: Iterable[StreamEvent],
    names: Sequence[str] = (),
    registers: Sequence[str] = (),
    offsets: range | None = None,
) -> Iterator[StreamEvent]:
    """A packet has to pass each filter that is given. Names may hold `*` and `?`. Findings are always kept."""
    names, registers = [bare_name(name) for name in names], [name.upper() for name in registers]

    def passes(layout: Layout) -> bool:
        is_named = not names or any(fnmatchcase(layout.name.upper(), name) for name in names)
        written = (text.upper() for _, register in layout.registers for text in (register.name, hex(register.offset)))
        return is_named and (not registers or any(fnmatchcase(text, name) for text in written for name in registers))

    verdicts = Memo(passes)
    heading: Enter | Return | None = None  # Held back until its buffer has something to show.
    unshown: dict[DumpBuffer, Enter] = {}  # A call may come first; the return then has to name the buffer.
    for event in events:
        if isinstance(event, Enter):
            heading = unshown[event.buffer] = event
            continue
        if isinstance(event, Return):
            heading = unshown.get(event.buffer, event)
            continue
        if isinstance(event, Run):
            kept = [
                verdicts[layout] and (offsets is None or offset in offsets)
                for layout, offset in zip(event.layouts, event.offsets, strict=True)
            ]
            if not any(kept):
                continue
            event = event.only(kept)
        if heading:
            unshown.pop(heading.buffer, None)
            yield heading
            heading = None
        yield event
