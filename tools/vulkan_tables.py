"""Derive pm4/vk/registry.json from Khronos's vk.xml: every command, with the structs and enums that it takes.

Usage: python -m tools.vulkan_tables VK_XML
"""

import math
import re
import sys
from collections.abc import Iterator
from functools import cached_property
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
_ELEMENT_ATTRIBUTES = ("selector", "stride")


def for_vulkan(elements: list[Element]) -> list[Element]:
    return [element for element in elements if "vulkan" in element.get("api", "vulkan").split(",")]


class Registry:
    def __init__(self, path: Path) -> None:
        self.root = ElementTree.parse(path).getroot()
        types = for_vulkan(self.root.findall("types/type"))
        self.types = {
            element.get("name") or element.findtext("name") or element.findtext("proto/name"): element
            for element in types
        }
        commands = for_vulkan(self.root.findall("commands/command"))
        self.commands = {command.get("name") or command.findtext("proto/name") or "": command for command in commands}
        self.structs: dict[str, list[str]] = {}
        self.unions: dict[str, list[list[int]]] = {}
        self.enums: set[str] = {"VkResult"}
        self.sizes = {
            entry.attrib["name"]: int(entry.attrib["value"])
            for entry in self.root.findall("enums[@name='API Constants']/enum")
            if entry.get("value", "").isdecimal()
        }

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The value of every name of every enum."""
        enums = (block.attrib["name"] for block in self.root.findall("enums[@type='enum']"))
        return {name: value for enum in enums for name, value in self.values(enum).items()}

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

        groups = {
            element.attrib["name"]: mask(element.find("syncequivalent")) for element in self.root.iter("syncstage")
        }
        return {
            "stage_groups": {name: members for name, members in groups.items() if members},
            "stages_of_access": {
                element.attrib["name"]: mask(element.find("syncsupport")) for element in self.root.iter("syncaccess")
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
                    members = for_vulkan(element.findall("member"))
                    self.structs[type_name] = list(self.members(members))
                    if element.get("category") == "union":
                        names = (member.get("selection", "").split(",") for member in members)
                        self.unions[type_name] = [
                            [self.numbers[name] for name in own if name in self.numbers] for own in names
                        ]
                return type_name
            case "bitmask":
                self.enums.update(filter(None, [element.get("requires"), element.get("bitvalues")]))
                return self.code(element.findtext("type") or "VkFlags")
            case "enum":
                self.enums.add(type_name)
                return "Q" if self.root.find(f"enums[@name='{type_name}'][@bitwidth='64']") is not None else "I"
        return "Q"  # Handles, function pointers and the handles of other systems.

    def _array_size(self, element: Element) -> int:
        """The items of a member such as `float matrix[3][4]`, or 0 if it is no array."""
        text = "".join(
            part for child in element if child.tag != "comment" for part in (child.text or "", child.tail or "")
        )
        sizes = [self.sizes.get(size) or int(size) for size in re.findall(r"\[(\w+)\]", text)]
        return math.prod(sizes) if sizes else 0

    def _is_handle(self, type_name: str) -> bool:
        element = self.types.get(type_name)
        if element is not None and "alias" in element.attrib:
            return self._is_handle(element.attrib["alias"])
        return element is not None and element.get("category") == "handle"

    def members(self, elements: list[Element]) -> Iterator[str]:
        """Each as its name, its type and its attributes, which `Member` in pm4/vk/registry.py describes."""
        for element in for_vulkan(elements):
            name, type_name = element.findtext("name") or "", element.findtext("type") or ""
            text = "".join(child.tail or "" for child in element if child.tag != "comment")
            pointers, array = text.count("*"), self._array_size(element)
            length = element.get("altlen", element.get("len", "")).partition(",")[0].replace(" ", "")
            if name == "pNext":
                yield f"{name} next"
                continue
            if pointers and not length and type_name in _OPAQUE:
                yield f"{name} {'*' * (pointers - 1)}Q" + (" is_output=1" if pointers > 1 else "")
                continue
            attributes = {
                "length": "" if length == "null-terminated" else length.replace("2*VK_UUID_SIZE", "32"),
                "array": array,
                "bits": int(bits[1]) if (bits := re.search(r":(\d+)", text)) else 0,
                "is_text": int(type_name == "char"),
                "is_handle": int(self._is_handle(type_name)),
                "is_output": int(bool(pointers) and "const" not in (element.text or "")),
                "may_dangle": int(bool(pointers) and element.get("noautovalidity") == "true"),
                **{key: element.get(key) for key in _ELEMENT_ATTRIBUTES},
            }
            listed = "".join(f" {key}={value}" for key, value in attributes.items() if value)
            yield f"{name} {'*' * (pointers + bool(array))}{self.code(type_name)}{listed}"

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
        types = {
            name: self.numbers[member.attrib["values"]]
            for name, element in self.types.items()
            if (member := element.find("member[@values]")) is not None and member.attrib["values"] in self.numbers
        }
        known = -1
        while known != len(self.structs):
            known = len(self.structs)
            for struct in filter(None, types):
                if set(self.types[struct].get("structextends", "").split(",")) & self.structs.keys():
                    self.code(struct)
        return {
            "calls": calls,
            "structure_types": {name: types[name] for name in sorted(self.structs) if name in types},
            "aliases": {
                name: element.attrib["alias"]
                for name, element in self.types.items()
                if element.get("alias") in self.structs
            },
            "unions": dict(sorted(self.unions.items())),
            "structs": dict(sorted(self.structs.items())),
        }

    def extension_features(self) -> dict[str, list[str]]:
        """For each extension, the structs with which a device enables its features."""
        extensions = (
            element for element in self.root.findall("extensions/extension") if element.get("supported") != "disabled"
        )
        return {
            extension.attrib["name"]: [
                name
                for required in extension.findall("require/type")
                if re.fullmatch(r"VkPhysicalDevice\w+Features[A-Z]*", name := required.attrib["name"])
            ]
            for extension in extensions
        }


def main(path: Path) -> None:
    registry = Registry(path)
    header = int(re.findall(r"VK_HEADER_VERSION</name> (\d+)", path.read_text(encoding="utf-8"))[0])
    decoding, providers = registry.decoding(), registry.providers()
    tables = {
        "source": {
            "note": "Generated by tools/vulkan_tables.py from Khronos's vk.xml (Apache-2.0 OR MIT).",
            "header": header,
        },
        **registry.synchronisation(),
        "constants": registry.constants(),
        "commands": {name: providers.get(name, "") for name in sorted(registry.commands)},
        "extensions": registry.extension_features(),
        "enums": {name: registry.values(name) for name in sorted(registry.enums - {"VkStructureType"})},
        **decoding,
    }
    write_tables(OUTPUT, tables)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
