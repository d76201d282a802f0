"""What several of these tests build their inputs from."""

import pm4

PROGRAM = "c0027600 20c 1000 80 c0037600 207 40 1 1"

DISPATCH = "c0031502 1 1 1 1"

CALL = "c0023f00 1000 0"

STREAMS = {
    "truncated-packet": "c0031502 1",
    "unknown-opcode": "c000fe00 0",
    "wrong-generation": "c001ba00 240 1",
    "wrong-queue": "c0012d00 3 2",
    "wrong-length": f"c0021502 1 1 1 {DISPATCH}",
    "suspect-count": f"c0017600 240 1 2 {DISPATCH}",
    "undecodable": f"{DISPATCH} 5badf00d 7badf00d {DISPATCH}",
    "starts-inside-packet": f"40 1 1 {PROGRAM}",
    "register-range": "c0027600 3ff 1 2",
    "misaligned-address": "c0033700 500 1001 0 7",
    "ib-not-valid": f"{CALL} 4",
    "reserved-bits": "c0004600 80407",
    "type0-packet": f"{DISPATCH} 00002e07 40 {DISPATCH}",
    "empty-buffer": "0 " * 40,
    "after-chain": f"{CALL} 900004 {DISPATCH}",
    "swallowed-packet": f"c0047600 240 1 c0017600 243 5 {DISPATCH}",
    "unknown-register": "c0017600 3f0 1",
    "no-shader": f"c0027600 20c 0 0 {DISPATCH}",
    "group-size": f"c0037600 207 400 2 1 {DISPATCH}",
    "user-data-unset": f"{PROGRAM} c0017600 213 8 c0017600 242 1 {DISPATCH}",
    "endless-wait": "c0053c00 13 5000 0 1 0 4",
    "launch-disabled": "c0031502 1 1 1 0",
    "too-much-lds": f"c0017600 213 408000 {DISPATCH}",
    "too-many-registers": f"c0017600 213 22 {DISPATCH}",
    "no-scratch-ring": f"c0017600 213 1 c0017600 218 0 {DISPATCH}",
    "event-index": "c0004600 7",
    "event-packet": "c0004600 528",
    "null-address": "c0033700 500 0 0 7",
    "unsatisfied-wait": "c0053c00 13 5000 0 1 ffffffff 4",
}


def lint(data, **options):
    return pm4.lint(pm4.decode(data, gpu="navi21", queue="compute", **options))
