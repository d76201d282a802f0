"""What `diff` says of a difference: its kind, its words and its places, and which work it pairs."""

import pm4
from tests.analysis.diff.listings import ALL, COPY, DRAW, GO, sh
from tests.helpers import CAPTURES, example_document


def compared(a, b, **options):
    a, b = ("\n".join(each) if isinstance(each, list) else each for each in (a, b))
    return pm4.diff(pm4.encode(a, gpu="navi21"), pm4.encode(b, gpu="navi21"), gpu="navi21", **options)


def found(a, b):
    return [(each.kind, each.message, each.is_note) for each in compared(a, b).differences]


def test_a_changed_dispatch_is_paired_though_one_like_its_partner_comes_later():
    one, two, three = (GO.replace("dim_x=1", f"dim_x={i}") for i in (1, 2, 3))
    assert found([one, COPY, three], [two, COPY, three, one])[0][1].startswith("the grid is 1 x 1 x 1 in A")


def test_where_one_side_has_work_its_state_and_last_actions_do_not_count():
    assert [kind for kind, _, is_note in found([sh(START_X=1), COPY, f"{ALL} glv_inv=1"], "NOP") if not is_note] == [
        "transfer"
    ]


def test_the_gpu_and_the_queue_that_are_given_count_for_both_sides():
    data = pm4.encode(DRAW, gpu="navi21")
    assert not pm4.diff(data, data, gpu="navi21", queue="compute").is_same
    assert pm4.diff(*[CAPTURES / "vector_add/navi21.pm4"] * 2, gpu="vangogh").gpu.name == "vangogh"


def test_a_gpu_that_was_guessed_gives_way_to_the_other_sides():
    guessed = pm4.decode(bytes(pm4.lower(example_document("vector_add"), "vangogh")))
    named = pm4.decode(CAPTURES / "vector_add/navi21.pm4", gpu="vangogh")
    assert pm4.diff(guessed, named).gpu.name == "vangogh" != guessed.gpu.name
    assert "from the packets" in pm4.diff(guessed, guessed).assumptions[-1]


def test_the_queue_that_is_given_helps_to_guess_the_gpu():
    data = pm4.encode("CP_DMA dst_address=16 byte_count=4", gpu="pitcairn")
    for queue in (None, "sdma"):
        assert pm4.diff(data, data, queue=queue).gpu == pm4.decode(data, queue=queue).gpu
