"""Reading stored facts. Those of releases 1.0 and 1.1 are upgraded here, and nothing else knows their form."""

import re
from itertools import accumulate
from typing import Any

import msgspec

from pm4.hardware.compute import RESERVED_REGISTERS, grid_registers
from pm4.hardware.gpus import find_gpu
from pm4.hardware.registers import registers_of
from pm4.radv.facts import Facts, Statistics
from pm4.radv.meta import MetaOp, MetaShader
from pm4.support.errors import InputError

_COMPUTE_STAGE, _VERTEX_STAGE, _FRAGMENT_STAGE = 0x20, 0x1, 0x10
_Json = dict[str, Any]
_IMAGE, _SAMPLES = "(an image|a 3D image|a buffer)", r"at (\d+)x"
# Release 1.1 stored the driver's shaders under these phrases. Each group is a part of the variant.
_OLD_META_KEYS = {
    "fill": MetaOp.FILL_BUFFER,
    "copy": MetaOp.COPY_BUFFER,
    "copy of (.+) results": MetaOp.COPY_QUERY_RESULTS,
    rf"clear of target (\d) for (.+) {_SAMPLES}": MetaOp.CLEAR_COLOR,
    f"clear of (depth|stencil|depth and stencil) {_SAMPLES}": MetaOp.CLEAR_DEPTH_STENCIL,
    f"clear of {_IMAGE} {_SAMPLES}": MetaOp.CLEAR_IMAGE_CS,
    "clear of 96-bit pixels": MetaOp.CLEAR_RGB32_CS,
    "clear of DCC blocks( with samples|)": MetaOp.CLEAR_DCC_BLOCKS,
    "masked clear of HTILE": MetaOp.CLEAR_HTILE_MASK,
    r"blit from a (\dD) image for (.+)": MetaOp.BLIT,
    f"copy from {_IMAGE} {_SAMPLES} for (.+)": MetaOp.COPY_BY_DRAW,
    f"copy of a buffer to {_IMAGE}": MetaOp.BUFFER_TO_IMAGE_CS,
    "copy of a buffer to 96-bit pixels": MetaOp.BUFFER_TO_RGB32_CS,
    f"copy of {_IMAGE} to a buffer": MetaOp.IMAGE_TO_BUFFER_CS,
    f"copy of {_IMAGE} to {_IMAGE} {_SAMPLES}": MetaOp.COPY_IMAGE_CS,
    "copy of 96-bit pixels": MetaOp.COPY_RGB32_CS,
    f"copy of compressed samples {_SAMPLES}": MetaOp.COPY_FMASK,
    "fast-clear elimination": MetaOp.ELIMINATE_FAST_CLEAR,
    "decompression of FMASK": MetaOp.DECOMPRESS_FMASK,
    "decompression of DCC": MetaOp.DECOMPRESS_DCC,
    "decompression of DCC by compute": MetaOp.DECOMPRESS_DCC_CS,
    f"expansion of FMASK {_SAMPLES}": MetaOp.EXPAND_FMASK,
    f"expansion of HTILE {_SAMPLES}": MetaOp.EXPAND_HTILE,
    "expansion of HTILE by compute": MetaOp.EXPAND_HTILE_CS,
    "resolve by the colour block for (.+)": MetaOp.RESOLVE_HARDWARE,
    r"resolve of (\d+) samples for (.+)": MetaOp.RESOLVE_FS,
    r"resolve of (\d+) ((?:integer |sRGB )?samples) by compute": MetaOp.RESOLVE_CS,
    r"resolve of (\d+) samples by mode (\d+) for (depth|stencil)": MetaOp.RESOLVE_DEPTH_STENCIL_FS,
    r"resolve of (\d+) samples by mode (\d+) for (depth|stencil) by compute": MetaOp.RESOLVE_DEPTH_STENCIL_CS,
}
_OLD_VARIANTS = {
    "an image": "2D", "a 3D image": "3D", "a buffer": "BUFFER", "depth and stencil": "DEPTH_STENCIL",
    "": "SINGLE", " with samples": "MSAA", "samples": "FLOAT", "integer samples": "INTEGER", "sRGB samples": "SRGB",
}  # fmt: skip


def read_facts(record: _Json, driver: str) -> Facts:
    """The facts in a capture's `facts` record, or in the `replay` record of an earlier release."""
    try:
        if record["kind"] == "replay":
            record = _upgraded(record) | {"ignores_device": True}
        return msgspec.convert({"driver": driver} | record, Facts, str_keys=True)
    except (msgspec.ValidationError, KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"the capture's facts are damaged: {error}") from None


def upgraded_identity(identity: str) -> str:
    """What a `shader` record identifies its shader by. Release 1.1 gave the driver's own a phrase."""
    old = re.fullmatch("the driver's (.*) shader", identity)
    return _meta_key(old[1]) if old else identity


def upgraded_compute_facts(old: _Json) -> _Json:
    """A compute pipeline's facts in today's form. `old` has the camel-case keys of earlier traces and captures."""
    chip, inline = find_gpu(old["gpu"]).chip, old["inlinePushConstants"]
    widths = {"inline": len(inline), "grid": grid_registers(chip)}
    places = old.get("userData")
    if not places:  # Release 1.0 listed only the inputs, which follow each other in this order.
        names = ["sets"] if old["indirectSets"] else [f"set{number}" for number in old["sets"]]
        names += [
            name
            for name, is_used in (("push", old["pushPointer"]), ("inline", True), ("grid", old["gridSize"]))
            if is_used
        ]
        starts = accumulate((widths.get(name, 1) for name in names), initial=RESERVED_REGISTERS)
        places = dict(zip(names, starts, strict=False))
    count = max(first + widths.get(name, 1) for name, first in places.items())
    snake_case = {re.sub("[A-Z]", lambda upper: f"_{upper[0].lower()}", key): value for key, value in old.items()}
    program: _Json = {key: snake_case[key] for key in ("code_hash", "code_size", "prefetch_size") if key in snake_case}
    program |= {
        "stages": _COMPUTE_STAGE,
        "wave_size": old["subgroupSize"],
        "user_data": _user_data(places, inline) | {"count": count},
        "statistics": {key: snake_case[key] for key in Statistics.__struct_fields__ if key in snake_case},
    }
    return {"gpu": old["gpu"], "programs": [program], "registers": old.get("registers", {})}


def _user_data(places: dict[str, int], inline: list[int]) -> _Json:
    sets = {name[3:]: register for name, register in places.items() if name[3:].isdecimal()}
    slots = {name: register for name, register in places.items() if name[3:] not in sets}
    return {"sets": sets, "slots": slots, "inline": inline}


def _upgraded(old: _Json) -> _Json:
    compute = {key: upgraded_compute_facts(facts) for key, facts in old.get("facts", {}).items()}
    graphics = {key: _graphics_pipeline(facts, old["gpu"]) for key, facts in old.get("pipelines", {}).items()}
    return {
        "gpu": old["gpu"],
        "pipelines": compute | graphics,
        "meta": {_meta_key(phrase): _meta_pipeline(code) for phrase, code in old.get("own", {}).items()},
        "images": {
            key: facts | {"tc_compatible_htile": facts.get("has_texture_htile", False)}
            for key, facts in old.get("images", {}).items()
        },
        **{
            new: {
                name: int(address, 16) if isinstance(address, str) else address
                for name, address in old.get(key, {}).items()
            }
            for key, new in (("addresses", "buffer_addresses"), ("image_addresses", "image_addresses"))
        },
    }


def _graphics_pipeline(old: _Json, gpu: str) -> _Json:
    table = registers_of(find_gpu(gpu))

    def by_name(runs: list[tuple[str, list[int]]]) -> dict[str, int]:
        return {
            table.at(table[first].offset + 4 * i).name: value
            for first, values in runs
            for i, value in enumerate(values)
        }

    return old | {
        "programs": [
            program | {"user_data": _user_data(program.get("user_data", {}), program.get("inline_push_constants", []))}
            for program in old["programs"]
        ],
        "registers": by_name(old["writes"]) | old["registers"],
        "prolog": by_name(old.get("prolog_writes", [])),
        "epilog": by_name(old.get("epilog_writes", [])),
        "tessellation": {points: by_name(runs) for points, runs in old.get("tessellation", {}).items()},
    }


def _meta_key(phrase: str) -> str:
    for pattern, op in _OLD_META_KEYS.items():
        if match := re.fullmatch(pattern, phrase):
            parts = (_OLD_VARIANTS.get(part, re.sub(r" of (\d+) bits", r"_\1", part)) for part in match.groups())
            return MetaShader.of(op, *(part.upper().replace(" ", "_") for part in parts)).key
    raise ValueError(f"no shader of the driver's was called {phrase!r}")


def _meta_pipeline(old: _Json) -> _Json:
    fragment = old.get("fragment")
    codes = {_VERTEX_STAGE: old, _FRAGMENT_STAGE: fragment} if fragment else {_COMPUTE_STAGE: old}
    programs = [
        code | {"stages": stage, "code_hash": code["hash"], "code_size": code["size"]} for stage, code in codes.items()
    ]
    return {"programs": programs, "registers": old["registers"]}
