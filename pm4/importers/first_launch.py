"""The first dispatch of a trace as a launch of its own, whose sizes and arguments can be changed."""

import struct
from typing import NamedTuple

from pm4.importers.single_kernel import Kernel, is_count
from pm4.shader.model import Argument, Carrier
from pm4.support import dwords
from pm4.support.dwords import ceil_div
from pm4.support.errors import InputError
from pm4.trace.model import Trace, as_run
from pm4.trace.scalars import SCALAR_CODES
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Dispatching


class FirstLaunch(NamedTuple):
    """`arguments` has its scalars as `--arg` takes them. Those in `counts` tell the kernel how large its work is."""

    kernel: Kernel
    entry_point: str
    global_size: list[int]
    local_size: list[int]
    arguments: dict[str, str]
    counts: list[str]


def pushed_numbers(argument: Argument, bound: BindState) -> list[int | float]:
    """The numbers that the push constants hold for an argument. There are none if any is unknown."""
    first, skip = divmod(argument.offset, 4)
    words = [bound.push.get(i) for i in range(first, first + min(ceil_div(skip + argument.size, 4), 64))]
    if not all(isinstance(word, int) for word in words):
        return []
    data = dwords.pack([word for word in words if isinstance(word, int)])[skip:]
    return [
        struct.unpack_from(f"<{SCALAR_CODES[kind]}", data, at)[0]
        for at, kind in argument.scalars
        if kind in SCALAR_CODES and at + int(kind[1:]) // 8 <= len(data)
    ]


def first_launch(trace: Trace, name: str) -> FirstLaunch:
    """`name` is that of the trace's file."""
    for _, _, _, command, bound in as_run(trace):
        for work in command.work(trace):
            pipeline = bound.compute.pipeline or ""
            if isinstance(work, Dispatching) and work.groups and (shader := trace.shader(pipeline)):
                module = trace.pipelines[pipeline].module or ""
                scalars = [
                    (argument, numbers)
                    for argument in shader.arguments
                    if argument.carrier in (Carrier.PUSH_CONSTANT, Carrier.KERNARG) and not argument.is_pointer
                    if (numbers := pushed_numbers(argument, bound))
                ]
                return FirstLaunch(
                    Kernel(name, trace.modules[module], trace.sources.get(module)),
                    shader.entry_point,
                    [groups * size for groups, size in zip(work.groups, shader.workgroup_size, strict=True)],
                    list(shader.workgroup_size),
                    {argument.name: ",".join(map(str, numbers)) for argument, numbers in scalars},
                    [argument.name for argument, _ in scalars if is_count(argument)],
                )
    raise InputError(f"{name} launches no kernel, so it takes no --global, --local, --offset, --arg or --kernel")
