"""What a pointer leads to, as text and as JSON."""

from pm4.execution.names import AddressNames
from pm4.execution.pointers import Item, Pointee
from pm4.render.records import address_json
from pm4.render.style import Paint
from pm4.stream.stream import Stream
from pm4.support.text import number_text

_SHOWN_ITEMS = 32


class PointeeWriter:
    """Words the memory behind a pointer."""

    def __init__(self, stream: Stream) -> None:
        self._names = AddressNames(stream.dump.named_ranges)

    def _meaning(self, item: Item) -> str:
        if item.words is None:
            return "not kept"
        if item.descriptor is None:
            return " ".join(map(number_text, item.words))
        name = item.descriptor.address and self._names.words(item.descriptor.address)
        return f"{item.descriptor}, which is {name}" if name else str(item.descriptor)

    def text(self, paint: Paint, pointee: Pointee, indent: str) -> str:
        title = f"{pointee.register} -> {pointee.address:#x}{', judged by its look' if pointee.is_by_look else ''}"
        rows = [f"  {item.label}: {self._meaning(item)}" for item in pointee.items[:_SHOWN_ITEMS]]
        more = (
            [f"  and {len(pointee.items) - _SHOWN_ITEMS:,} more; --json has all"]
            if len(pointee.items) > _SHOWN_ITEMS
            else []
        )
        return "".join(f"{indent}{paint('good', row)}\n" for row in (title, *rows, *more))

    def _item_json(self, item: Item) -> dict[str, object]:
        record: dict[str, object] = {"address": hex(item.address), "label": item.label, "words": item.words}
        if read := item.descriptor:
            record["descriptor"] = {"type": read.kind, "address": address_json(read.address), "fields": read.fields}
        return record | {"meaning": self._meaning(item)}

    def json(self, pointee: Pointee) -> dict[str, object]:
        items = list(map(self._item_json, pointee.items))
        return {
            "register": pointee.register,
            "address": hex(pointee.address),
            "guessed": pointee.is_by_look,
            "items": items,
        }
