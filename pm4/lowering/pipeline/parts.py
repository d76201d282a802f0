"""Code that the driver keeps apart from a pipeline's shaders: prologs, epilogs and the shader that traverses rays."""

import json
from typing import NamedTuple

from pm4.radv.user_data import UserSgpr
from pm4.support.digest import code_hash


class ShaderPart(NamedTuple):
    """`slot` is the user data that goes with it, and `variant` has the numbers and names that it is compiled for."""

    pipeline: str
    slot: UserSgpr
    variant: tuple[object, ...] = ()

    def key(self, pipeline_fingerprint: str) -> str:
        """Captures store facts under this key, so what goes into a variant has to stay as it is."""
        return f"{pipeline_fingerprint} {self.slot.value} {self._digest}"

    @property
    def _digest(self) -> str:
        return code_hash(json.dumps(self.variant).encode())

    def __str__(self) -> str:
        if self.slot is UserSgpr.RAY_TRAVERSAL:
            return f"the traversal shader of {self.pipeline}"
        return f"the {self.slot.name.lower()} of {self.pipeline} for {self._digest}"
