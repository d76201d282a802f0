"""The commands and their options."""

import argparse
import re
from typing import NoReturn

from pm4.support.errors import InputError, suggestion
from pm4.support.version import __version__

# For each command: what it does, and an example.
COMMANDS = {
    "lower": ("turn a Vulkan trace into packets, as RADV would", "pm4 lower trace.json --gpu navi31 -o ib.bin"),
    "decode": ("print a dump from RADV, umr or the kernel", "pm4 decode ring.bin --pending"),
    "encode": ("assemble a listing into dwords", "pm4 encode listing.txt -o ib.bin"),
    "check": ("tell whether a dump carries out a trace", "pm4 check trace.json dump.bin --exact"),
    "diff": ("show how two dumps or traces differ in effect", "pm4 diff old.bin new.bin --gpu navi21"),
    "capture": (
        "record what the real driver submits",
        "pm4 capture --gpu navi31 -o run.pm4 -- ./my_program --its-flag",
    ),
    "run": ("execute a trace on a Vulkan device and show its buffers", "pm4 run --example vector_add"),
    "explain": (
        "show what a program or a dump does, from its calls down to waves",
        "pm4 explain kernel.spv --global 1000000 --local 64 --arg n=1000000",
    ),
    "hang": ("tell where the GPU stopped, and on what", "pm4 hang /sys/class/drm/card0/device/devcoredump/data"),
    "lint": ("find what is wrong with a dump or a trace", "pm4 lint ib.bin --gpu gfx11 --queue compute"),
    "state": ("show the registers at each dispatch and draw", "pm4 state ib.bin --changed --match USER_DATA"),
    "disasm": ("show the instructions of shader code", "pm4 disasm shader.bin --gpu gfx1030"),
    "lookup": (
        "explain a packet, a header dword, a register, a field or a term",
        "pm4 lookup COMPUTE_PGM_RSRC2 0x88 --gpu navi21",
    ),
    "serve": (
        "edit a kernel in the browser, and watch its packets and code change",
        "pm4 serve matmul.cl --global 64,64",
    ),
    "examples": ("copy the examples that the tutorial uses into a folder", "pm4 examples lessons"),
}
_STATUS = (
    "Exit status: 0 fine, 1 differences or errors in the stream, 2 unusable input, 3 inconclusive. `-` is standard"
    " input."
)
_KERNEL = "a kernel as OpenCL C, GLSL, SPIR-V or an AMDGPU code object"
_TRACE = f"a pm4 trace, a capture with Vulkan calls, a GFXReconstruct file, or {_KERNEL}"
_DUMP = "a dump in any format, or the folder of a RADV hang report"


class _Parser(argparse.ArgumentParser):
    """An argument parser whose errors are one line."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")

    def flag(self, name: str, text: str) -> None:
        self.add_argument(name, action="store_true", help=text)


def number(text: str) -> int:
    try:
        return int(text, 10 if text.isdecimal() else 0)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number; hex needs 0x") from None


def _sizes(text: str) -> list[int]:
    parts = [number(part.strip()) for part in re.split(r",|(?<!^0)(?<!,0)x", text)]
    if len(parts) > 3 or min(parts) < 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not X, X,Y or X,Y,Z")
    return parts


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} needs a `=` with something on each side")
    return name, value


def _ib(text: str) -> tuple[int, str]:
    address, path = _pair(text)
    try:
        return int(address, 16), path
    except ValueError:
        raise argparse.ArgumentTypeError(f"{address!r} is not an address in hex") from None


def _offsets(text: str) -> range:
    start, colon, end = text.replace("..", ":").partition(":")
    first = number(start) if start else 0
    if not end and not colon:
        return range(first, first + 1)
    return range(first, number(end) if end else 1 << 62)


def _span(text: str) -> range:
    first, has_end, end = text.partition(":")
    start = number(first or "0")
    stop = start + 1 if not has_end else number(end) if end else 1 << 62
    if not 0 <= start < stop <= 1 << 62:
        raise argparse.ArgumentTypeError(f"{text!r} holds nothing: in A:B they count from 0, and B is not included")
    return range(start, stop)


def _add_trace(parser: _Parser, what: str = _TRACE) -> None:
    parser.add_argument("trace", nargs="?", metavar="TRACE", help=what)
    parser.add_argument("--example", metavar="NAME", help="a trace that ships with pm4, such as vector_add")
    _add_launch(parser)


def _add_launch(parser: _Parser) -> None:
    group = parser.add_argument_group("one launch of a kernel, or of the first kernel of a trace")
    group.add_argument("--global", dest="global_size", metavar="X[,Y,Z]", type=_sizes, help="the number of work-items")
    group.add_argument("--local", metavar="X[,Y,Z]", type=_sizes, default=[], help="the work-items of one group")
    group.add_argument("--offset", metavar="X[,Y,Z]", type=_sizes, default=[], help="the first global id")
    group.add_argument("--kernel", metavar="NAME", help="which kernel of the file")
    group.add_argument(
        "--arg",
        metavar="NAME=VALUE",
        type=_pair,
        action="append",
        default=[],
        help="an argument; for a pointer, the size of its buffer in bytes",
    )


def _add_lower(parser: _Parser) -> None:
    _add_trace(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="write the command buffers as raw dwords")
    parser.add_argument("--ring", metavar="FILE", help="write the kernel's ring in the debugfs layout")
    parser.add_argument(
        "--capture", metavar="FILE", help="write the ring, the IBs and all their memory as one capture file"
    )
    parser.add_argument("--save-trace", metavar="FILE", help="write the input as a self-contained pm4 trace")
    parser.add_argument(
        "--facts", metavar="CAPTURE", help="take addresses and the compiler's facts from a capture of this trace"
    )
    parser.flag("--submit", "also print preambles, postambles, the ring and descriptor words")
    parser.flag("--all-fields", "print fields that are zero too")


def _add_decode(parser: _Parser) -> None:
    parser.add_argument("dump", metavar="DUMP", help=_DUMP)
    parser.flag("--asm", "print a listing that `pm4 encode` turns back into the same bytes")
    parser.flag("--all-fields", "print fields that are zero too")
    parser.flag("--pending", "keep to what lies between a ring's rptr and wptr")
    parser.flag("--summary", "count packets, barriers, redundant writes and context rolls")
    parser.flag("--raw", "take the file as dwords, even if it looks like text or an archive")
    parser.add_argument("--html", metavar="FILE", help="write a page to explore")
    parser.add_argument(
        "--packet", metavar="NAME", action="append", default=[], help="keep to these packets; * is a wildcard"
    )
    parser.add_argument(
        "--register", metavar="NAME", action="append", default=[], help="keep to packets that write these registers"
    )
    parser.add_argument(
        "--range", metavar="FROM:TO", type=_offsets, help="keep to packets that start at FROM or later, and before TO"
    )


def _add_encode(parser: _Parser) -> None:
    parser.add_argument("listing", metavar="LISTING", help="what `decode --asm` prints, or a listing typed by hand")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="where the dwords go")


def _add_check(parser: _Parser) -> None:
    parser.add_argument("trace", metavar="TRACE", help=_TRACE)
    parser.add_argument("dump", metavar="DUMP", nargs="?", help=f"{_DUMP}; a capture with calls needs none")
    _add_launch(parser)
    parser.flag("--exact", "compare packet by packet with RADV's, and not by effect")
    parser.add_argument(
        "--facts", metavar="CAPTURE", help="take the compiler's facts from a capture of this trace, and not from DUMP"
    )
    parser.flag("--no-facts", "ignore the addresses and the compiler's facts in a capture")
    parser.flag("--strict", "fail on anything that could not be verified")
    parser.flag("--verbose", "print every row and finding of a long report")


def _add_diff(parser: _Parser) -> None:
    parser.add_argument("a", metavar="A", help="a dump or a trace")
    parser.add_argument("b", metavar="B", nargs="?", help="another")
    parser.add_argument(
        "--driver",
        metavar="VERSION[,VERSION]",
        action="append",
        default=[],
        help="the RADV that lowers a trace; with two, A's and B's",
    )


def _add_capture(parser: _Parser) -> None:
    _add_trace(parser, f"{_TRACE}; or, after `--`, a program and its arguments")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="where the capture goes")
    parser.add_argument(
        "--trace", dest="recording", metavar="FILE", help="also record the calls with GFXReconstruct, as a .gfxr file"
    )
    parser.add_argument("--timeout", metavar="SECONDS", type=float, help="stop the program after so long")
    parser.flag("--execute", "submit a trace to this machine's real GPU, and not to the drm-shim")
    parser.flag("--sdma", "give the drm-shim an SDMA engine, and a program RADV's transfer queue")
    parser.flag("--no-facts", "do not probe the compiler's choices for each pipeline")


def _add_run(parser: _Parser) -> None:
    _add_trace(parser)
    parser.add_argument(
        "--png",
        metavar="[IMAGE=]FILE",
        action="append",
        default=[],
        help="save an image as it is at the end; may be repeated",
    )
    parser.add_argument("--device", metavar="NAME", help="part of a Vulkan device's name, such as llvmpipe")
    parser.add_argument(
        "--buffer", metavar="NAME", action="append", default=[], help="show only this buffer, and all of it"
    )


def _add_explain(parser: _Parser) -> None:
    _add_trace(parser, f"a dump, {_TRACE}")
    parser.add_argument("--dump", metavar="DUMP", help="put the real driver's packets under the trace's commands")
    parser.add_argument("--facts", metavar="CAPTURE", help="a capture of the trace, for what the compiler decides")
    parser.flag("--summary", "only the first screen")
    parser.add_argument(
        "--command",
        dest="commands",
        metavar="WHICH",
        action="append",
        default=[],
        help="details of these only, such as main[3], 3 or 'vkCmdDraw*'",
    )
    parser.add_argument("--pipeline", metavar="NAME", action="append", default=[], help="details of its work only")
    parser.flag("--code", "also show each kernel's source, SPIR-V and machine code, and what links them")
    parser.add_argument(
        "--batch", metavar="N", type=number, default=10, help="compare one submit of N dispatches with N submits"
    )
    parser.add_argument("--html", metavar="FILE", help="write a page to explore")


def _add_serve(parser: _Parser) -> None:
    _add_trace(parser, "the OpenCL C or GLSL to start with; without one, a matrix multiplication")
    parser.add_argument("--port", type=int, default=0, help="the port on 127.0.0.1; without it, any free one")
    parser.flag("--no-browser", "only print the address")


def _add_examples(parser: _Parser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="it is made if it does not exist")


def _add_hang(parser: _Parser) -> None:
    parser.add_argument(
        "dumps",
        metavar="DUMP",
        nargs="*",
        help="all that you have: dmesg, a devcoredump, a RADV report, a program's output, waves, a capture",
    )
    parser.add_argument("--incident", metavar="N", type=int, help="explain this one of the incidents in the logs")
    parser.add_argument(
        "--collect", metavar="FOLDER", help="first save this machine's kernel log and devcoredump there"
    )
    parser.add_argument("--html", metavar="FILE", help="write a page that opens where the GPU stopped")


def _add_disasm(parser: _Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="raw code, a code object, a capture or umr's text")


def _add_lint(parser: _Parser) -> None:
    parser.add_argument(
        "--ignore", metavar="CODE", action="append", default=[], help="leave a rule out; may be repeated"
    )
    parser.add_argument("input", metavar="DUMP|TRACE", help="a dump or a trace")


def _add_state(parser: _Parser) -> None:
    parser.add_argument("input", metavar="DUMP|TRACE", help="a dump or a trace")
    parser.flag("--all", "every register that is set, and not only those of the launch's kind")
    parser.flag("--changed", "only registers that changed since the launch before")
    parser.add_argument(
        "--match",
        metavar="PATTERN",
        action="append",
        default=[],
        help="only registers whose names hold this; * is a wildcard",
    )


def _add_lookup(parser: _Parser) -> None:
    parser.add_argument(
        "what",
        metavar="WHAT",
        help="a name, in which * is a wildcard; a term; an opcode; a header; or a register's offset or index",
    )
    parser.add_argument(
        "value", metavar="VALUE", nargs="?", type=number, help="a register's value, to split into its fields"
    )


_ADDERS = {
    "lower": _add_lower, "decode": _add_decode, "encode": _add_encode, "check": _add_check, "diff": _add_diff,
    "capture": _add_capture, "run": _add_run, "explain": _add_explain, "hang": _add_hang, "lint": _add_lint,
    "state": _add_state, "lookup": _add_lookup, "disasm": _add_disasm, "serve": _add_serve, "examples": _add_examples,
}  # fmt: skip
_READ_PACKETS = ("decode", "check", "diff", "explain", "hang", "lint", "state")
_READ_RUNS = ("lower", "capture", "run", *_READ_PACKETS)
_LOWER = ("lower", "check", "explain", "lint", "state")


def command_parser(name: str) -> argparse.ArgumentParser:
    job, example = COMMANDS[name]
    parser = _Parser(
        f"pm4 {name}",
        description=f"{job[0].upper()}{job[1:]}.",
        epilog=f"example:\n  {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    _ADDERS[name](parser)
    if name not in ("run", "examples"):
        parser.add_argument(
            "--gpu", metavar="G", help="a generation (gfx10.3), a chip (navi21) or an LLVM target (gfx1030)"
        )
    if name in (*_READ_PACKETS, "encode", "lookup"):
        parser.add_argument(
            "--queue",
            choices=("graphics", "compute", "sdma", "aql"),
            type=str.lower,
            help="the kind of queue that reads the packets",
        )
    if name in _READ_PACKETS:
        parser.add_argument(
            "--spelling",
            choices=("hex", "decimal", "octal", "bytes"),
            help="how pasted numbers are meant, if that is in doubt",
        )
        parser.add_argument(
            "--ib",
            metavar="ADDRESS=FILE",
            type=_ib,
            action="append",
            default=[],
            help="a buffer that the dump calls but lacks",
        )
    if name in _READ_RUNS:
        parser.add_argument(
            "--frames", metavar="A[:B]", type=_span, help="only frame A, or those from A to before B; the first is 0"
        )
        parser.add_argument("--submits", metavar="A[:B]", type=_span, help="likewise for Vulkan's submits")
    if name in _LOWER:
        parser.add_argument(
            "--driver", metavar="VERSION", help="the RADV to model, 25.0 or 26.2; a capture names its own"
        )
    parser.flag("--json", "print JSON")
    return parser


def parse(arguments: list[str]) -> argparse.Namespace:
    name, *rest = arguments or ["--help"]
    if name not in COMMANDS:
        listed = "\n".join(f"  {command:9}{job}" for command, (job, _) in COMMANDS.items())
        parser = _Parser(
            "pm4",
            usage="pm4 COMMAND [options]",
            description=f"AMD's PM4 command streams.\n\ncommands:\n{listed}",
            epilog=f"example:\n  pm4 explain --example vector_add\n\n{_STATUS}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("--version", action="version", version=f"pm4 {__version__}")
        if not arguments:
            parser.exit(2, parser.format_help())
        parser.parse_known_args([name])
        raise InputError(f"there is no command {name!r}{suggestion(name, COMMANDS)}")
    program: list[str] = []
    if name == "capture" and "--" in rest:
        rest, program = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    known = argparse.Namespace(command=name, program=program)
    return (
        command_parser(name).parse_args(rest, known)
        if "--" in rest
        else command_parser(name).parse_intermixed_args(rest, known)
    )
