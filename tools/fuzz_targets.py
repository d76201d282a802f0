"""Each parser with what follows it. Whatever the bytes, one of these returns or raises `pm4.Error`."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import pm4
from pm4.render.diagnosis import hang_text
from pm4.render.explanation import explain_text
from pm4.render.packet_records import stream_records
from pm4.render.state import Selection, state_text
from pm4.render.stream_text import stream_text
from pm4.render.style import Paint
from pm4.stream.listing import listing
from pm4.support import text

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "pm4" / "examples"
SAMPLES = ROOT / "tests" / "samples"


def _use(stream: pm4.Stream) -> None:
    for lines in (
        stream_text(Paint(), stream, stream.events()),
        stream_records(stream, stream.events()),
        state_text(Paint(), stream, stream.events(as_run=True), Selection()),
        hang_text(Paint(), pm4.hang(stream)),
    ):
        deque(lines, maxlen=0)
    pm4.lint(stream)
    pm4.summary(stream)
    pm4.diff(stream, stream)


def packets(data: bytes) -> None:
    stream = pm4.decode(data, raw=True)
    _use(stream)
    for exact in (False, True):
        pm4.check(EXAMPLES / "reduce.json", stream, exact=exact)
    if pm4.encode("".join(line for line in listing(stream) if isinstance(line, str))) != data:
        raise AssertionError("the listing does not give the same bytes")


def engines(data: bytes) -> None:
    for gpu, queue in (("gfx6", "sdma"), ("gfx8", "sdma"), ("gfx10.3", "sdma"), ("gfx12", "sdma"), ("gfx11", "aql")):
        stream = pm4.decode(data, raw=True, gpu=gpu, queue=queue)
        _use(stream)
        if pm4.encode("".join(line for line in listing(stream) if isinstance(line, str))) != data:
            raise AssertionError("the listing does not give the same bytes")


def dump(data: bytes) -> None:
    _use(pm4.decode(data))


def evidence(data: bytes) -> None:
    deque(hang_text(Paint(), pm4.hang(data)), maxlen=0)


def assembler(data: bytes) -> None:
    pm4.encode(text.decode(data) or "")


def trace(data: bytes) -> None:
    loaded = pm4.load_trace(data)
    deque(explain_text(Paint(), pm4.explain(loaded)), maxlen=0)
    pm4.lint(loaded)
    loaded.to_json()


def capture(data: bytes) -> None:
    """A capture with calls, which is read as a dump and as a trace."""
    dump(data)
    pm4.check(data)


def kernel(data: bytes) -> None:
    deque(explain_text(Paint(), pm4.explain(pm4.kernel_trace(data, [64]))), maxlen=0)


TARGETS: dict[str, Callable[[bytes], None]] = {
    "packets": packets,
    "engines": engines,
    "dump": dump,
    "evidence": evidence,
    "pasted": dump,
    "listing": assembler,
    "trace": trace,
    "gfxr": trace,
    "capture": capture,
    "spirv": kernel,
    "code_object": kernel,
}


def seeds(target: str) -> Iterator[bytes]:
    """The project's own files."""
    captures = [ROOT / "captures" / "reduce" / f"{gpu}.pm4" for gpu in ("pitcairn", "vega10", "navi21", "gfx12")]
    if target == "packets":
        yield from (buffer.data for path in captures for buffer in pm4.decode(path).dump.buffers)
    elif target == "engines":
        data = ROOT / "tests" / "data"
        paths = [*sorted(data.glob("sdma/*.bin")), data / "cases/packets/sdma.hex", data / "cases/packets/aql.hex"]
        yield from (pm4.decode(path).dump.buffers[0].data for path in paths)
    elif target in ("evidence", "pasted"):
        cases = ROOT / "tests" / "data" / "cases" / ("hang" if target == "evidence" else "files")
        yield from (path.read_bytes()[:20_000] for path in sorted(cases.rglob("*.*")) if path.stat().st_size)
    elif target == "listing":
        yield from (
            "".join(line for line in listing(pm4.decode(path)) if isinstance(line, str)).encode() for path in captures
        )
    elif target == "trace":
        yield from (pm4.load_trace(path).to_json().encode() for path in sorted(EXAMPLES.glob("*.json")))
    elif target == "spirv":
        yield from (path.read_bytes() for path in sorted(EXAMPLES.glob("*.spv")))
    elif target == "dump":
        yield captures[0].read_bytes()
    yield from (path.read_bytes() for path in sorted(SAMPLES.glob(f"{target}/*")))
