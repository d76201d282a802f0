"""What DXVK and vkd3d-proton print of the commands that were under way when the device was lost."""

import re

from pm4.stream.dump import Dump
from pm4.stream.hang_record import HangRecord, Source
from pm4.support.text import listed

_DXVK = re.compile(r"Last command (completed|started): *(.+)")
_REGION = re.compile(r"(?s)===== Potential crash region BEGIN(.{0,200000}?)(?:===== Potential crash region END|\Z)")
_COMMAND = re.compile(r"Command: (\w+)")
_SHADER = re.compile(r"\bhash: ([0-9a-f]{16})")
_BOOKKEEPING = ("top_marker", "bottom_marker", "set_shader_hash")


def read(text: str, dump: Dump, record: HangRecord) -> None:
    if "DXVK" in text:
        record.breadcrumbs += [
            f"the last command that DXVK saw {what} is {which.strip()}" for what, which in _DXVK.findall(text)[:4]
        ]
    for region in _REGION.findall(text)[:4] if "Potential crash region" in text else ():
        commands = [name for name in dict.fromkeys(_COMMAND.findall(region)) if name not in _BOOKKEEPING]
        record.breadcrumbs.append(f"vkd3d-proton's crash region holds {listed(commands, 8) or 'no command'}")
        record.shader_names += (f"hash {found}" for found in dict.fromkeys(_SHADER.findall(region)))
    if record.breadcrumbs:
        record.sources.append(Source.BREADCRUMBS)
