"""The layouts that come from vk.xml, against those that a C compiler gives Khronos's header."""

import re
import subprocess
from pathlib import Path

from pm4.vk.layouts import layout_of
from pm4.vk.registry import TABLES, members_of
from tests.helpers import need, program

HEADER = Path("/usr/include/vulkan/vulkan_core.h")


def test_sizes_offsets_and_structure_types_are_the_compilers(tmp_path):
    need(HEADER.exists(), "libvulkan-dev")
    declared = dict(re.findall(r"typedef (?:struct|union) (Vk\w+) \{(.*?)\} \1;", HEADER.read_text(), re.S))
    checks = []
    for spelling, body in declared.items():
        name = TABLES["aliases"].get(spelling, spelling)
        members = [member for member in members_of(name) if not member.bits] if name in TABLES["structs"] else []
        if members and "Video" not in name and all(re.search(rf"\b{member.name}\b", body) for member in members):
            layout = layout_of(name)
            checks.append(f"sizeof({spelling}) == {layout.size}")
            checks += [f"offsetof({spelling}, {member.name}) == {layout.offsets[member.name]}" for member in members]
    divisors = TABLES["structure_types"]["VkPipelineVertexInputDivisorStateCreateInfo"]
    checks.append(f"VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_DIVISOR_STATE_CREATE_INFO_EXT == {divisors}")
    source = "#include <stddef.h>\n#include <vulkan/vulkan_core.h>\n" + "".join(
        f'_Static_assert({check}, "{check}");\n' for check in checks
    )
    built = subprocess.run([program("gcc"), "-fsyntax-only", "-xc", "-"], input=source, text=True, capture_output=True)
    assert len(checks) > 3000 and re.findall("error: .*", built.stderr) == []
