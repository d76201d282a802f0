"""Every rule that `lint` applies. The codes are stable. The first group is also reported by `decode`."""

from typing import NamedTuple


class Rule(NamedTuple):
    """`severity` is the highest that the rule gives; it gives less where the dump leaves room for doubt."""

    severity: str
    meaning: str


RULES = {
    "truncated-packet": Rule("error", "A packet runs past the end of its buffer."),
    "truncated-dword": Rule("error", "The file ends inside a dword."),
    "no-packets": Rule("error", "The file is in a known format, and holds no packets."),
    "unknown-opcode": Rule("error", "No generation has this opcode."),
    "wrong-generation": Rule("error", "This generation does not have the packet."),
    "wrong-queue": Rule("error", "This kind of queue does not have the packet."),
    "wrong-length": Rule("error", "The count does not suit the packet, or the next packet starts elsewhere."),
    "suspect-count": Rule("error", "What follows a packet of variable length is not a packet."),
    "undecodable": Rule("error", "No packet starts in these dwords."),
    "starts-inside-packet": Rule("error", "The buffer begins with the tail of a packet; a note in a ring."),
    "register-range": Rule("error", "A run of registers leaves the range that its packet can reach."),
    "misaligned-address": Rule("error", "An address is not a multiple of what the packet needs."),
    "ib-not-valid": Rule("error", "On a compute queue, an IB without the VALID bit never runs."),
    "ib-cycle": Rule("error", "A call or a chain leads back to a buffer that is still running."),
    "ib-mismatch": Rule(
        "warning", "A call points inside a packet or past the dump; an error for the way back from generated packets."
    ),
    "reserved-bits": Rule("warning", "Bits that no field takes are set."),
    "type0-packet": Rule("warning", "A type-0 packet, which no driver writes on these GPUs."),
    "empty-buffer": Rule("warning", "A stretch of zeros; a note in a ring."),
    "after-chain": Rule("error", "Packets follow a chain, and never run; a warning if the file may hold several IBs."),
    "swallowed-packet": Rule("warning", "A packet's data reads as whole packets, so its count is probably too large."),
    "unknown-register": Rule("warning", "A packet names a register that this generation's table lacks."),
    "no-shader": Rule("error", "A dispatch's shader address is zero; a note if it is only not set in this stream."),
    "group-size": Rule("error", "A work-group has no work-items, or more than 1024."),
    "grid-dimensions": Rule("error", "An AQL dispatch has no dimensions, or a size above 1 along one that it lacks."),
    "user-data-unset": Rule("note", "The shader declares user-data registers that this stream has not set."),
    "unsatisfied-wait": Rule(
        "warning", "Nothing earlier in the stream writes what a wait waits for; a note in a ring."
    ),
    "endless-wait": Rule("error", "No value can pass a wait's test, given its mask."),
    "launch-disabled": Rule("error", "A dispatch has compute_shader_en=0."),
    "too-much-lds": Rule("error", "A dispatch asks for more LDS than a work-group can have."),
    "too-many-registers": Rule("error", "A dispatch asks for more VGPRs or user data than the chip has."),
    "no-scratch-ring": Rule("error", "A shader uses scratch memory, and COMPUTE_TMPRING_SIZE gives it none."),
    "event-index": Rule("error", "An event is sent with the event_index of another kind."),
    "event-packet": Rule("error", "An end-of-pipe event is in EVENT_WRITE, or another one in a release."),
    "null-address": Rule("error", "A packet reads, writes or polls address 0."),
    "wrong-engine": Rule("error", "A packet of the constant engine shares an IB with draws or dispatches."),
    "missing-barrier": Rule(
        "error",
        "In a trace, two commands touch the same memory, one writing, and no barrier, semaphore or fence orders them."
        " A layout transition is a write. A warning if one of the two may touch only a part of what it is given.",
    ),
    "useless-barrier": Rule("note", "In a trace, no command before a barrier touches what one after it touches."),
    "invalid-trace": Rule(
        "error", "A hand-written trace breaks a rule of Vulkan's. The other commands warn of it, and go on."
    ),
    "repeated-barrier": Rule(
        "note", "A barrier asks for nothing that one before it, with no work between them, did not."
    ),
    "wide-barrier": Rule(
        "note", "A barrier for all commands or all memory waits or flushes more than the trace's work needs."
    ),
    "needless-decompression": Rule(
        "note", "A change of layout decompresses an image that is then not used, or only sampled."
    ),
    "redundant-bind": Rule("note", "A command binds or sets what is bound or set already."),
    "overwritten-target": Rule("note", "All that a pass stores is cleared or discarded before anything reads it."),
    "slow-clear": Rule(
        "note", "A clear writes every pixel, and another layout, area or value would write only metadata."
    ),
    "idle-lanes": Rule("note", "In a trace, a work-group does not fill its waves."),
}
