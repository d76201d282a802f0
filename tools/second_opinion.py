"""Hold `lint`'s hazards to Khronos's synchronisation validation, on random traces that lavapipe runs.

Usage: python -m tools.second_opinion [CASES]
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pm4
from tools.traces.calls import Json, call
from tools.traces.compute import bind_sets, right_trace

_WRITES = {"COMPUTE_SHADER": "SHADER_WRITE", "TRANSFER": "TRANSFER_WRITE", "ALL_COMMANDS": "MEMORY_WRITE"}
_READS = {"COMPUTE_SHADER": "SHADER_READ", "TRANSFER": "TRANSFER_READ", "ALL_COMMANDS": "MEMORY_READ"}


def _work(chance: random.Random) -> list[Json]:
    source, destination = chance.sample("abd", 2)
    region = {"srcOffset": chance.choice([0, 2048]), "dstOffset": chance.choice([0, 2048, 4096]), "size": 2048}
    return chance.choice(
        [
            [call("FillBuffer", dstBuffer=destination, dstOffset=region["dstOffset"], size=2048, data=1)],
            [call("CopyBuffer", srcBuffer=source, dstBuffer=destination, regions=[region])],
            [bind_sets(chance.choice(["a to b", "b to d"])), call("Dispatch", groupCountX=1)],
        ]
    )


def _barrier(chance: random.Random) -> Json:
    source, destination = chance.choices(list(_WRITES), k=2)
    later = [_READS[destination], _WRITES[destination]][: chance.choice([0, 1, 2, 2, 2])]
    masks: Json = {"srcAccessMask": [_WRITES[source]][: chance.choice([0, 1, 1, 1])], "dstAccessMask": later}
    ranged = masks | {
        "buffer": chance.choice("abd"),
        "offset": chance.choice([0, 2048]),
        "size": chance.choice([2048, 4096]),
    }
    parts = {"memoryBarriers": [masks]} if chance.random() < 0.7 else {"bufferMemoryBarriers": [ranged]}
    return call("PipelineBarrier", srcStageMask=[source], dstStageMask=[destination], **parts)


def random_trace(seed: int) -> Json:
    chance = random.Random(seed)
    commands = [
        call("BindPipeline", pipeline="add"),
        call("PushConstants", layout="main", values=[0] * 5),
        *_work(chance),
    ]
    if has_event := chance.random() < 0.3:
        wait = _barrier(chance) | call("WaitEvents", events=["done"])
        commands += [
            call("SetEvent", event="done", stageMask=wait["srcStageMask"]),
            *_work(chance)[: chance.choice([0, 2])],
            wait,
        ]
    commands += [_barrier(chance) for _ in range(chance.choice([0, 1] if has_event else [1, 1, 2, 3]))] + _work(chance)
    return right_trace("graphics", {str(i): listed for i, listed in enumerate(commands)})


def layers_hazards(trace: Json) -> set[str]:
    """Such as READ-AFTER-WRITE."""
    with tempfile.TemporaryDirectory() as folder:
        log, settings, path = (Path(folder, name) for name in ("log", "vk_layer_settings.txt", "trace.json"))
        path.write_text(json.dumps(trace))
        options = {
            "debug_action": "VK_DBG_LAYER_ACTION_LOG_MSG",
            "log_filename": log,
            "enables": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
            "syncval_shader_accesses_heuristic": "true",
        }
        settings.write_text("".join(f"khronos_validation.{name} = {value}\n" for name, value in options.items()))
        variables = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_LAYER_SETTINGS_PATH": str(settings)}
        command = [sys.executable, "-m", "pm4", "run", "--device", "llvmpipe", str(path)]
        subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
        return set(re.findall(r"SYNC-HAZARD-([A-Z-]+)", log.read_text()))


def compare(seed: int) -> str:
    trace = random_trace(seed)
    theirs = layers_hazards(trace)
    if any(finding.code == "missing-barrier" for finding in pm4.lint(trace)):
        return "both find a hazard" if theirs else "only lint finds one"
    return f"only the layer finds {', '.join(sorted(theirs))}" if theirs else "neither finds one"


if __name__ == "__main__":
    outcomes = {seed: compare(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 300)}
    for outcome, count in Counter(outcomes.values()).most_common():
        seeds = [seed for seed in outcomes if outcomes[seed] == outcome][:8] if "only" in outcome else ""
        print(f"{count:5} {outcome} {seeds}")
