"""Derive pm4/vk/registry.json from Khronos's vk.xml: every command, with the structs and enums that it takes.

Usage: python -m tools.vulkan_tables VK_XML
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tools.tables import write_tables

OUTPUT = Path(__file__).parent.parent / "pm4" / "vk" / "registry.json"
# How GFXReconstruct stores each plain type, as a code of Python's struct module.
PLAIN = {
    "char": "B", "void": "B", "uint8_t": "B", "int8_t": "b", "uint16_t": "H", "int16_t": "h", "uint32_t": "I",
    "int32_t": "i", "int": "i", "float": "f", "double": "d", "uint64_t": "Q", "int64_t": "q", "size_t": "Q",
    "VkBool32": "I", "VkSampleMask": "I", "VkFlags": "I", "VkFlags64": "Q", "VkDeviceSize": "Q",
    "VkDeviceAddress": "Q", "DWORD": "I",
    "zx_handle_t": "I", "xcb_window_t": "I", "xcb_visualid_t": "I", "GgpStreamDescriptor": "Q", "LPCWSTR": "*H",
}  # fmt: skip
# A pointer to one of these is stored as its address.
_OPAQUE = (
    "void", "AHardwareBuffer", "ANativeWindow", "Display", "xcb_connection_t", "wl_display", "wl_surface", "IDirectFB",
    "IDirectFBSurface", "CAMetalLayer", "_screen_buffer", "_screen_context", "_screen_window", "OH_NativeBuffer",
)  # fmt: skip
_SECURITY_ATTRIBUTES = ["nLength I", "lpSecurityDescriptor *B", "bInheritHandle i"]  # Windows's, and not in vk.xml.


def for_vulkan(elements: list[Element]) -> list[Element]:
    return [each for each in elements if "vulkan" in each.get("api", "vulkan").split(",")]


class Registry:
    def __init__(self, path: Path) -> None:
        self.root = ElementTree.parse(path).getroot()
        types = for_vulkan(self.root.findall("types/type"))
        self.types = {each.get("name") or each.findtext("name") or each.findtext("proto/name"): each for each in types}
        commands = for_vulkan(self.root.findall("commands/command"))
        self.commands = {each.get("name") or each.findtext("proto/name") or "": each for each in commands}
        self.structs: dict[str, list[str]] = {}
        self.enums: set[str] = {"VkResult"}

    def values(self, enum: str) -> dict[str, int]:
        """Every name of an enum, with those that extensions add. Aliases come last."""
        entries = [(entry, 0) for entry in self.root.findall(f"enums[@name='{enum}']/enum")]
        for owner in [*self.root.findall("feature"), *self.root.findall("extensions/extension")]:
            if owner.get("supported") != "disabled":
                number = int(owner.get("number", "0")) if owner.tag == "extension" else 0
                entries += [(entry, number) for entry in owner.findall(f"require/enum[@extends='{enum}']")]
        values, aliases = {}, {}
        for entry, number in entries:
            name = entry.attrib["name"]
            if "alias" in entry.attrib:
                aliases[name] = entry.attrib["alias"]
            elif "bitpos" in entry.attrib:
                values[name] = 1 << int(entry.attrib["bitpos"])
            elif "offset" in entry.attrib:
                value = 10**9 + (int(entry.get("extnumber", number)) - 1) * 1000 + int(entry.attrib["offset"])
                values[name] = -value if entry.get("dir") == "-" else value
            else:
                values[name] = int(entry.attrib["value"], 0)
        return values | {name: values[target] for name, target in aliases.items() if target in values}

    def synchronisation(self) -> dict[str, Any]:
        stages = self.values("VkPipelineStageFlagBits2")

        def mask(element: Element | None) -> int:
            names = element.attrib["stage"].split(",") if element is not None else []
            return sum({stages.get(name, 0) for name in names})

        groups = {each.attrib["name"]: mask(each.find("syncequivalent")) for each in self.root.iter("syncstage")}
        return {
            "stage_groups": {name: members for name, members in groups.items() if members},
            "stages_of_access": {
                each.attrib["name"]: mask(each.find("syncsupport")) for each in self.root.iter("syncaccess")
            },
        }

    def code(self, type_name: str) -> str:
        """A struct's name, or a plain type's code."""
        if type_name in PLAIN:
            return PLAIN[type_name]
        if type_name == "SECURITY_ATTRIBUTES":
            self.structs[type_name] = _SECURITY_ATTRIBUTES
            return type_name
        if re.fullmatch(r"StdVideo\w+(Profile|Level)(Idc)?", type_name):  # The enums among the video codecs' types.
            return "I"
        element = self.types[type_name]
        if alias := element.get("alias"):
            return self.code(alias)
        match element.get("category"):
            case "struct" | "union":
                if type_name not in self.structs:
                    self.structs[type_name] = []
                    members = list(self.members(element.findall("member")))
                    # Of a union the first member is stored.
                    self.structs[type_name] = members[:1] if element.get("category") == "union" else members
                return type_name
            case "bitmask":
                self.enums.update(filter(None, [element.get("requires"), element.get("bitvalues")]))
                return self.code(element.findtext("type") or "VkFlags")
            case "enum":
                self.enums.add(type_name)
                return "Q" if self.root.find(f"enums[@name='{type_name}'][@bitwidth='64']") is not None else "I"
        return "Q"  # Handles, function pointers and the handles of other systems.

    def members(self, elements: list[Element]) -> Iterator[str]:
        """Each as its name, its type and what holds its length. A `*` stands for one level of pointer or array."""
        for element in for_vulkan(elements):
            name, type_name = element.findtext("name") or "", element.findtext("type") or ""
            text = "".join(part for child in element if child.tag != "comment" for part in [child.tail or ""])
            depth, length = text.count("*") + ("[" in text), element.get("len", "").partition(",")[0]
            if name == "pNext":
                yield f"{name} next"
            elif depth and not length and "[" not in text and type_name in _OPAQUE:
                yield f"{name} Q"
            else:
                yield f"{name} {'*' * depth}{self.code(type_name)} {length if length.isidentifier() else ''}".strip()

    def providers(self) -> dict[str, str]:
        """For each command, the version or the extension that has it."""
        owners = [*for_vulkan(self.root.findall("feature")), *self.root.findall("extensions/extension")]
        return {
            command.attrib["name"]: owner.attrib["number" if owner.tag == "feature" else "name"]
            for owner in reversed(owners)
            for command in owner.findall("require/command")
        }

    def constants(self) -> dict[str, int]:
        """Those that stand for all ones, such as VK_REMAINING_MIP_LEVELS."""
        return {
            entry.attrib["name"]: ~int(match[1]) % (1 << (64 if match[2] else 32))
            for entry in self.root.findall("enums[@name='API Constants']/enum")
            if (match := re.fullmatch(r"\(~(\d)U(LL)?\)", entry.get("value", "")))
        }

    def decoding(self) -> dict[str, Any]:
        calls = {}
        for name in sorted(self.commands):
            command = self.commands[name]
            command = self.commands[command.get("alias", name)]
            calls[name] = list(self.members(command.findall("param")))
            if command.findtext("proto/type") != "void":
                calls[name].append(f"return {self.code(command.findtext('proto/type') or '')}")
        numbers, chained, known = self.values("VkStructureType"), {}, -1
        while known != len(self.structs):
            known = len(self.structs)
            for struct, element in self.types.items():
                kind = element.find("member[@values]")
                extends = set(element.get("structextends", "").split(","))
                if struct and kind is not None and kind.attrib["values"] in numbers and extends & self.structs.keys():
                    chained[str(numbers[kind.attrib["values"]])] = self.code(struct)
        return {"calls": calls, "chained": chained, "structs": dict(sorted(self.structs.items()))}


def main(path: Path) -> None:
    registry = Registry(path)
    decoding, providers = registry.decoding(), registry.providers()
    tables = {
        "source": {"note": "Generated by tools/vulkan_tables.py from Khronos's vk.xml (Apache-2.0 OR MIT)."},
        **registry.synchronisation(),
        "constants": registry.constants(),
        "commands": {name: providers.get(name, "") for name in sorted(registry.commands)},
        "enums": {name: registry.values(name) for name in sorted(registry.enums - {"VkStructureType"})},
        **decoding,
    }
    write_tables(OUTPUT, tables)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
