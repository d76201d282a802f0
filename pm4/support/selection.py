"""A window of a long run: some frames, or some submits."""

from typing import NamedTuple


class Window(NamedTuple):
    """Both count from 0. A frame ends at a present."""

    frames: range | None = None
    submits: range | None = None

    def holds(self, submit: int, frame: int) -> bool:
        return (self.frames is None or frame in self.frames) and (self.submits is None or submit in self.submits)

    def is_past(self, submit: int, frame: int) -> bool:
        """Whether this submit and all after it lie outside."""
        return any(span is not None and at >= span.stop for span, at in ((self.frames, frame), (self.submits, submit)))

    @property
    def is_whole(self) -> bool:
        return self.frames is None and self.submits is None


WHOLE_RUN = Window()
