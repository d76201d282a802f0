"""A capture of the same program names the call and the resource."""

import pm4
from pm4.support import dwords
from tests.helpers import example_document, need_radv


def test_the_call_and_the_buffer_of_a_fault(tmp_path):
    need_radv()
    pm4.capture_trace(example_document("vector_add"), tmp_path / "run.pm4", "navi21")
    dump = pm4.decode(tmp_path / "run.pm4").dump
    address = dump.facts.buffer_addresses["b"] & (1 << 48) - 1
    ib = next(buffer for buffer in dump.buffers if buffer.calls)
    core = "**** AMDGPU Device Coredump ****\nRing Name: comp_1.0.0\n[gfxhub] Page fault observed\n"
    core += f"Faulty page starting at address: {address:#x}\nProtection fault status register: 0x301031\n"
    core += f"IB #0 0x100000 {ib.size} dw\n" + "".join(f"0x{word:08x}\n" for word in dwords.unpack(ib.data))
    found = pm4.hang(core.encode(), tmp_path / "run.pm4")
    assert "buffer b " in found.fault.buffer
    assert any(topic == "last dispatch" and "vkCmdDispatch" in text for topic, text, _ in found.statements)
