"""Time pm4 against its peers: whole processes, in turn, with their output going to a file.

Usage: python -m tools.benchmark STREAM.bin.xz CAPTURE..., with a stream and captures of real programs, all for
navi21. It needs what `pm4 capture` needs, vulkaninfo and GFXReconstruct's layer.
"""

import json
import lzma
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

import pm4
from pm4.capture import driver_process
from pm4.capture.shim import shim_for
from pm4.packets.language.cells import Role
from pm4.support import dwords
from tools import builder_benchmark

ROUNDS, FEW_ROUNDS = 9, 3
GPU = "navi21"
_NOT_AS_INSTALLED = ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
EXAMPLE = Path(pm4.__file__).parent / "examples" / "vector_add.json"


class Job(NamedTuple):
    command: Sequence[object]
    variables: Mapping[str, str] = {}
    given: Path = Path(os.devnull)  # Its standard input.


def ours(*arguments: object) -> Job:
    return Job([sys.executable, "-m", "pm4", *arguments, "--gpu", GPU])


def mesa(stream: Path) -> Job:
    return Job(
        ["vulkaninfo", "--summary"], shim_for(GPU).environment() | {"AMD_PARSE_IB": str(stream), "AMD_COLOR": "0"}
    )


def once(job: Job, folder: Path) -> tuple[float, int]:
    """Seconds and peak megabytes. GNU time starts the job, since a child of ours would inherit our peak."""
    peak = folder / "peak"
    variables = {
        name: value for name, value in {**os.environ, **job.variables}.items() if name not in _NOT_AS_INSTALLED
    }
    with open(folder / "output", "wb") as output, open(job.given, "rb") as given:
        start = time.perf_counter()
        command = ["time", "-f", "%M", "-o", str(peak), *map(str, job.command)]
        subprocess.run(command, env=variables, stdin=given, stdout=output, stderr=output, check=True)
        return time.perf_counter() - start, int(peak.read_text().split()[-1]) // 1024


def compare(folder: Path, peer_name: str, peer: Job, jobs: Mapping[str, Job], rounds: int = ROUNDS) -> None:
    results = [[once(job, folder) for job in (peer, *jobs.values())] for _ in range(rounds)]
    seconds = [statistics.median(run[0] for run in column) for column in zip(*results, strict=True)]
    for i, name in enumerate(jobs, 1):
        print(
            f"| {name} | {seconds[i]:.2f} s, {results[0][i][1]} MB | {peer_name} | {seconds[0]:.2f} s,"
            f" {results[0][0][1]} MB | {seconds[i] / seconds[0]:.2f} |",
            flush=True,
        )


def all_distinct(stream: Path) -> bytes:
    """The same packets with random register values and numbers, less those that would still repeat."""
    chance = random.Random(1)
    packets: dict[bytes, None] = {}
    for packet in pm4.decode(stream, gpu=GPU):
        words = list(packet.dwords)
        for cell, position in zip(packet.layout.cells, packet.layout.positions, strict=True):
            if cell.role is Role.VALUE or (
                len(cell.fields) == 1 and not cell.fields[0].names and cell.role is Role.FIELDS
            ):
                words[position] = chance.getrandbits(32) & ~cell.reserved & ~cell.misaligned
        packets[dwords.pack(words)] = None
    return b"".join(packets)


def random_launches(count: int) -> bytes:
    """So many dwords of nothing but SET_SH_REG and DISPATCH_DIRECT, with random values."""
    chance, builder = partial(random.Random(1).getrandbits, 32), pm4.Builder(GPU)
    for _ in range(count // 9):
        builder.set_sh_reg(registers=[("COMPUTE_USER_DATA_2", chance()), ("COMPUTE_USER_DATA_3", chance())])
        builder.dispatch_direct(dim_x=chance(), dim_y=chance(), dim_z=chance(), compute_shader_en=1)
    return bytes(builder)


def long_trace(folder: Path, count: int) -> Path:
    """A folder that the replay process can run, with `count` commands: push, dispatch and now and then a barrier."""
    document = json.loads(pm4.load_trace(EXAMPLE).to_json())
    commands = document["commandBuffers"]["main"]["commands"]
    push, dispatch, stage = commands[2], commands[3], ["VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT"]
    memory = [{"srcAccessMask": ["VK_ACCESS_SHADER_WRITE_BIT"], "dstAccessMask": ["VK_ACCESS_SHADER_READ_BIT"]}]
    barrier = {"cmd": "vkCmdPipelineBarrier", "srcStageMask": stage, "dstStageMask": stage, "memoryBarriers": memory}
    while (i := len(commands)) < count:
        commands += [barrier, push | {"values": [i]}, dispatch | {"groupCountX": 1 + i % 60_000}]
    return _for_replay(folder / f"trace{count}", document)


def many_draws(folder: Path, count: int) -> Path:
    """The triangle, drawn so many times with another viewport, scissor and count each time."""
    document = json.loads(pm4.load_trace(EXAMPLE.with_name("triangle.json")).to_json())
    commands = document["commandBuffers"]["main"]["commands"]
    viewport, scissor, draw = commands[3:6]
    for i in range(count):
        size = {"width": 1 + i % 256, "height": 1 + i // 256 % 256}
        commands[-1:-1] = (
            viewport | {"viewports": [size]},
            scissor | {"scissors": [{"extent": size}]},
            draw | {"vertexCount": 3 + i},
        )
    return _for_replay(folder / f"draws{count}", document)


def _for_replay(made: Path, document: object) -> Path:
    made.mkdir()
    (made / "trace.json").write_text(json.dumps(document))
    (made / "job").write_bytes(msgspec.msgpack.encode(driver_process.Job(json.dumps(document))))
    return made


def replay(trace: Path, **more: str) -> Job:
    return Job([sys.executable, "-m", "pm4.capture.child", 1], shim_for(GPU).environment() | more, trace / "job")


def recorded(trace: Path) -> Path:
    path = trace / "trace.gfxr"
    once(
        replay(
            trace,
            VK_INSTANCE_LAYERS="VK_LAYER_LUNARG_gfxreconstruct",
            GFXRECON_CAPTURE_FILE=str(path),
            GFXRECON_CAPTURE_FILE_FLUSH="true",
            GFXRECON_CAPTURE_FILE_TIMESTAMP="false",
        ),
        trace,
    )
    return path


def real_draws(captures: Iterable[Path], size: int) -> bytes:
    """The IBs of real programs, over and over."""
    once_through = b"".join(buffer.data for path in captures for buffer in pm4.decode(path).dump.buffers)
    return once_through * -(-size // len(once_through))


def decoding(folder: Path, packed: Path, captures: Iterable[Path]) -> None:
    stream, distinct, draws, tenfold = (folder / f"{name}.bin" for name in ("stream", "distinct", "draws", "tenfold"))
    stream.write_bytes(data := lzma.decompress(packed.read_bytes()))
    distinct.write_bytes(all_distinct(stream))
    draws.write_bytes(real_draws(captures, len(data)))
    tenfold.write_bytes(data * 10)
    (launches := folder / "launches.bin").write_bytes(random_launches(635_000))
    compare(folder, "Mesa's decoder", mesa(launches), {"`decode`, random launches": ours("decode", launches)})
    for name, path in (("", stream), (", no two packets alike", distinct), (", real draws", draws)):
        jobs = {f"`decode`{name}": ours("decode", path), f"`decode --json`{name}": ours("decode", path, "--json")}
        compare(folder, "Mesa's decoder", mesa(path), jobs)
        once(ours("decode", path, "--asm"), folder)
        listing = (folder / "output").rename(path.with_suffix(".txt"))
        jobs = {
            f"`decode --asm`{name}": ours("decode", path, "--asm"),
            f"`encode`{name}": ours("encode", listing, "-o", folder / "encoded.bin"),
            f"`decode --html`{name}": ours("decode", path, "--html", folder / "page.html"),
        }
        if path is stream:
            jobs |= {f"`{command}`": ours(command, path) for command in ("hang", "state", "lint", "explain")}
        compare(folder, "`decode`", ours("decode", path), jobs, FEW_ROUNDS)
    for name in ("decode", "hang", "state", "lint"):
        jobs = {f"`{name}`, ten times the stream": ours(name, tenfold)}
        compare(folder, "the stream once", ours(name, stream), jobs, FEW_ROUNDS)


def lowering(folder: Path) -> None:
    short, long = long_trace(folder, 10_000), long_trace(folder, 100_000)

    def lower(trace: Path) -> Job:
        return ours("lower", trace, "-o", trace.parent / ("ib.bin" if trace.suffix == ".json" else "recorded.bin"))

    def run(trace: Path) -> Job:
        """With one group in each dispatch, so that the time is pm4's and not lavapipe's."""
        small = re.sub(r'"groupCountX": \d+', '"groupCountX": 1', (trace / "trace.json").read_text())
        (trace / "small.json").write_text(small)
        return Job([sys.executable, "-m", "pm4", "run", trace / "small.json"])

    compare(folder, "replay on RADV", replay(long), {"`lower -o`, 100,000 commands": lower(long / "trace.json")})
    few, many = many_draws(folder, 2_000), many_draws(folder, 20_000)
    compare(folder, "replay on RADV", replay(many), {"`lower -o`, 20,000 draws": lower(many / "trace.json")})
    compare(
        folder,
        "2,000 draws",
        lower(few / "trace.json"),
        {"`lower -o`, 20,000 draws": lower(many / "trace.json")},
        FEW_ROUNDS,
    )
    jobs: dict[str, Callable[[Path], Job]] = {
        "lower -o": lambda trace: lower(trace / "trace.json"),
        "lower -o` of a `.gfxr": lambda trace: lower(recorded(trace)),
        "check": lambda trace: ours("check", trace / "trace.json", trace / "ib.bin"),
        "check --exact": lambda trace: ours("check", "--exact", trace / "trace.json", trace / "ib.bin"),
        "diff": lambda trace: ours("diff", trace / "ib.bin", trace / "ib.bin"),
        "explain": lambda trace: ours("explain", trace / "trace.json"),
        "explain --html": lambda trace: ours("explain", trace / "trace.json", "--html", trace / "page.html"),
        "run": run,
        "lint": lambda trace: ours("lint", trace / "trace.json"),
        "capture": lambda trace: ours("capture", trace / "trace.json", "-o", trace / "capture.pm4"),
    }
    for name, make in jobs.items():
        compare(folder, "10,000 commands", make(short), {f"`{name}`, 100,000 commands": make(long)}, FEW_ROUNDS)


def main() -> None:
    print("| pm4 | takes | peer | takes | ratio |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        decoding(Path(folder), Path(sys.argv[1]), map(Path, sys.argv[2:]))
        lowering(Path(folder))
    print(*builder_benchmark.rows(), sep="\n")


if __name__ == "__main__":
    main()
