"""What the tests share: where the data is, what they need of the machine, and small builders."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

import pm4
from pm4.support import dwords, files

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
CAPTURES = ROOT / "captures"
EXAMPLES = ROOT / "pm4" / "examples"
OUR_DATA = ROOT / "tests" / "data"
SAMPLES = ROOT / "tests" / "samples"
GPUS = [
    "pitcairn", "bonaire", "stoney", "polaris10", "polaris12", "vega10", "raven", "raven2", "renoir", "navi10",
    "navi21", "vangogh", "raphael_mendocino", "navi31", "gfx1150", "gfx12",
]  # fmt: skip
TRACES = [
    "vector_add", "saxpy", "two_kernels", "grid_shapes", "local_memory", "indirect_grid", "transfers_compute",
    "transfers_graphics", *(f"random_{i}" for i in range(8)),
]  # fmt: skip
RINGS = {"cezanne1": "gfx9", "navi10": "gfx10", "navi48": "gfx12", "phoenix": "gfx11"}


def need(is_there, what):
    """Skip where something is missing, except in CI."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared(path):
    """Other people's data, which is not in the repository. Nothing can install it, so even CI may lack it."""
    if not SHARED.is_dir():
        pytest.skip("needs the folder ../shared, which holds other people's data")
    return SHARED / path


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    need(found, names[0])
    return found


@cache
def installed_driver():
    """How the RADV of this machine describes itself, if pm4 can capture it."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            pm4.capture_trace(document(), Path(folder, "capture"), "navi21")
        except pm4.DriverError:
            return ""
        return pm4.decode(Path(folder, "capture")).dump.driver


def need_radv():
    need("25.0.7" in installed_driver(), "RADV 25.0.7, the amdgpu drm-shim and a C compiler")


def need_any_radv():
    """For the tests that are marked `any_driver`, which CI also runs on the newest Mesa."""
    need(installed_driver(), "RADV, the amdgpu drm-shim and a C compiler")


def compiled(name, folder, *flags):
    """One of the C programs in tests/data/programs, built into a folder."""
    path = Path(folder, name)
    subprocess.run(
        [program("cc"), OUR_DATA / f"programs/{name}.c", "-o", path, "-lvulkan", "-pthread", *flags], check=True
    )
    return path


def records_of(path, kind):
    """The records of one kind in a capture."""
    return [record for record in map(json.loads, files.lines(path)) if record["kind"] == kind]


def need_lavapipe():
    need(list(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")), "lavapipe, from mesa-vulkan-drivers")


def words(text):
    return dwords.pack([int(word, 16) for word in text.split()])


def document(**sections):
    return {"format": "pm4-trace", "version": 1, **sections}


def reference_document(name):
    """A reference trace as a mapping that can be changed and then loaded from anywhere."""
    path = OUR_DATA / f"radv/traces/{name}.json"
    loaded = json.loads(path.read_text())
    for pipeline in loaded["pipelines"].values():
        pipeline["spirv"] = str(path.parent / pipeline["spirv"])
    return loaded


def example_document(name):
    loaded = json.loads((EXAMPLES / f"{name}.json").read_text())
    for stage in (stage for each in loaded["pipelines"].values() for stage in each.get("stages", [each])):
        stage.pop("source", None)
        stage["spirv"] = str(EXAMPLES / stage["spirv"])
    return loaded


@cache
def references(name):
    """What RADV 25.0.7 emitted for a trace, by GPU."""
    lines = (OUR_DATA / f"radv/mesa-25.0.7/{name}.jsonl").read_text().splitlines()
    return {record["gpu"]: record for record in map(json.loads, lines)}


def submitted(record):
    return words(" ".join([*record["preambles"], record["commands"], *record["postambles"]]))


def placed(name, record):
    loaded = reference_document(name)
    for buffer, address in record["addresses"].items():
        loaded["buffers"][buffer]["address"] = address
    return loaded


@cache
def glsl(source, stage="comp"):
    compiler = program("glslangValidator")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.spv")
        command = [compiler, "--stdin", "-S", stage, "--target-env", "vulkan1.2", "-o", output]
        result = subprocess.run(command, input=source, text=True, capture_output=True)
        assert result.returncode == 0, result.stdout + source
        return output.read_bytes()


def errors(findings):
    return [finding for finding in findings if finding.severity == "error"]


def codes(findings):
    return [finding.code for finding in findings]


def run_process(*arguments, **options):
    command = [sys.executable, "-m", "pm4", *map(str, arguments)]
    options.setdefault("env", os.environ | {"PYTHONPATH": str(ROOT)})
    return subprocess.run(command, capture_output=True, **options)


def shell_sessions(page, language):
    """Each command in a page's blocks of one language, with the output that the page shows for it."""
    blocks = re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
    return [entry.partition("\n")[::2] for block in blocks for entry in re.split(r"(?m)^\$ ", block)[1:]]


def run_shell(command, folder=ROOT, package=ROOT):
    """What a line of shell prints on both streams, with the pm4 that lies in the folder `package`."""
    script = f'pm4() {{ "$PYTHON" -m pm4 "$@"; }}; {command}'
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(package)}
    result = subprocess.run(
        ["sh", "-c", script], cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    return result.stdout.strip()


def hardware():
    """For each ring and IB from real hardware, its path and what is known of it."""
    return {
        shared(f"hardware/{name}"): facts
        for name, facts in json.loads(shared("hardware/expected.json").read_text()).items()
    }


def commands_of(*commands, example="vector_add"):
    """An example with more commands after its own."""
    loaded = example_document(example)
    loaded["commandBuffers"]["main"]["commands"] += commands
    return loaded


def barrier(source="COMPUTE_SHADER", written="SHADER_WRITE", destination="COMPUTE_SHADER", read="SHADER_READ"):
    memory = [{"srcAccessMask": [written], "dstAccessMask": [read]}] if written else []
    return {
        "cmd": "vkCmdPipelineBarrier",
        "srcStageMask": [source],
        "dstStageMask": [destination],
        "memoryBarriers": memory,
    }


def changed(data, packet, index, word):
    """`data` with one dword of one of its packets replaced."""
    at = 4 * (packet.offset + index)
    return data[:at] + dwords.pack([word]) + data[at + 4 :]


def without(data, *packets):
    """`data` with fillers in place of some of its packets."""
    for packet in packets:
        at = 4 * packet.offset
        data = data[:at] + words("ffff1000") * len(packet.dwords) + data[at + len(packet.data) :]
    return data
