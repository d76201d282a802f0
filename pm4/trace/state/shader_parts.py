"""The state that a prolog or an epilog is compiled for.

These are the ends of shaders, which the driver compiles at draw time if the pipeline left that state open.
"""

from collections.abc import Hashable
from typing import Any

VERTEX_STATE = frozenset(["vertex_input"])
EPILOG_STATE = frozenset(
    (
        "color_write_mask",
        "color_blend_enable",
        "color_blend_equation",
        "alpha_to_coverage_enable",
        "alpha_to_one_enable",
    )
)
LOCATIONS = "color_attachment_locations"
PART_STATE = VERTEX_STATE | EPILOG_STATE


class PartCommands:
    """The commands that have set that state, less those that later ones have replaced."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, Hashable], Any] = {}

    def take(self, key: str, targets: Hashable, command: object) -> None:
        """`key` names the state, and `targets` the colour targets that the command sets it for."""
        self._latest.pop((key, targets), None)
        self._latest[key, targets] = command

    def forget(self, key: str) -> None:
        self._latest.pop((key, None), None)

    def setting(self, keys: frozenset[str]) -> list[Any]:
        """Those for some of the state, in their order."""
        return [command for (key, _), command in self._latest.items() if key in keys]
