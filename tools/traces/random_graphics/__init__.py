"""A Hypothesis strategy for graphics traces: random images, passes, pipelines, state, draws, queries and transfers."""

from hypothesis import strategies as st

from tools.traces.random_graphics.passes import add_pass
from tools.traces.random_graphics.scene import Scene
from tools.traces.random_graphics.transfers import add_transfer


def graphics_trace(random, gpu):
    scene = Scene(random, gpu)
    for number in range(random.randint(1, 2)):
        scene.queue = random.choice(["graphics"] * 4 + ["compute"])
        commands = []
        for _ in range(random.randint(1, 3)):
            commands += add_pass(scene) if scene.queue == "graphics" and scene.maybe(0.6) else add_transfer(scene)
        scene.document["commandBuffers"][f"main{number}"] = {"queue": scene.queue, "commands": commands}
        scene.document["submits"].append({"commandBuffers": [f"main{number}"]})
    return scene.document


def graphics_traces(gpu):
    return st.randoms(use_true_random=True).map(lambda random: graphics_trace(random, gpu))
