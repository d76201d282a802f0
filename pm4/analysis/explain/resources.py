"""The objects that a draw or a dispatch works with, by their names."""

from collections.abc import Hashable, Iterable, Iterator

from pm4.support.text import listed
from pm4.trace.model import Trace
from pm4.trace.record import IMAGES
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Access, Drawing, Work

_MOST_NAMES = 12
_Roles = dict[str, dict[str, None]]


def _by_role(accesses: Iterable[Access]) -> _Roles:
    roles: _Roles = {}
    for access in accesses:
        kind = "images" if access.region.section is IMAGES else "buffers"
        roles.setdefault(f"{kind} that it {'may write' if access.is_write else 'reads'}", {})[access.region.name] = None
    return roles


class Resources:
    """A bindless set is gone through only once."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._of_bindings: dict[Hashable, _Roles] = {}

    def of(self, work: Work, bound: BindState) -> Iterator[tuple[str, str]]:
        """Each role, with the objects that have it."""
        assert work.bind_point is not None
        point, title = bound.points[work.bind_point], self._trace.title
        yield "pipeline", title(point.pipeline or "unknown")
        if isinstance(work, Drawing) and bound.targets:
            images = dict.fromkeys(target.view.image for target in bound.targets.attached)
            yield "targets", ", ".join(map(title, images)) or "none"
        roles = _by_role(work.direct_accesses(bound))
        for use in point.uses():
            if use.identity not in self._of_bindings:
                self._of_bindings[use.identity] = _by_role(use.accesses(self._trace))
            for role, names in self._of_bindings[use.identity].items():
                roles.setdefault(role, {}).update(names)
        for role, names in sorted(roles.items(), reverse=True):
            shown = list(names)
            shown[:_MOST_NAMES] = map(title, shown[:_MOST_NAMES])
            yield role, listed(shown, _MOST_NAMES)
