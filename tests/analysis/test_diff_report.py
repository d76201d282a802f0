"""What `diff` says of a difference: its kind, its words and its places, and which work it pairs."""

import pytest

import pm4
from tests.analysis.test_diff_rules import ALL, COPY, DRAW, GO, INDIRECT, RELEASE, WAIT, given, sh
from tests.helpers import CAPTURES, example_document

STORE, POLL = f"{RELEASE} address=16 data=1", f"{WAIT} address=32 reference=1"


def compared(a, b, **options):
    a, b = ("\n".join(each) if isinstance(each, list) else each for each in (a, b))
    return pm4.diff(pm4.encode(a, gpu="navi21"), pm4.encode(b, gpu="navi21"), gpu="navi21", **options)


def found(a, b):
    return [(each.kind, each.message, each.is_note) for each in compared(a, b).differences]


@pytest.mark.parametrize(
    ("work", "kind", "words"),
    [
        (GO, "dispatch", "a dispatch of 1 x 1 x 1"),
        (DRAW, "draw", "a draw of 3 "),
        (COPY, "transfer", "a copy of 64 bytes"),
        (STORE, "write", "a write of 0x1 by RELEASE_MEM"),
        (POLL, "wait", "a wait for memory at 0x20"),
    ],
)
def test_work_of_one_kind_is_never_paired_with_that_of_another(work, kind, words):
    for other in {GO, DRAW, COPY, STORE, POLL} - {work}:
        mine, theirs = compared(work, other).differences
        assert (mine.kind, mine.places, theirs.places) == (kind, [("ib0+0", "")], [("", "ib0+0")])
        assert mine.message.startswith(f"only A has {words}") and theirs.message.startswith("only B has")


@pytest.mark.parametrize(
    ("a", "b", "kind", "message"),
    [
        (
            [GO, f"{ALL} glv_inv=1 glk_inv=1", GO],
            [GO, f"{ALL} glv_inv=1", "ACQUIRE_MEM coher_size=1 gl1_inv=1", GO],
            "synchronisation",
            "only A does: invalidate the scalar cache; only B does: on a range invalidate GL1",
        ),
        (f"{ALL} glv_inv=1", "NOP", "synchronisation", "only A does: invalidate the vector cache"),
        (sh(START_X=1), "NOP", "state", "only A sets COMPUTE_START_X"),
        (
            sh(PGM_RSRC1="{priority=1 dx10_clamp=1}"),
            sh(PGM_RSRC1="{priority=2 dx10_clamp=1}"),
            "state",
            "COMPUTE_PGM_RSRC1.priority is 1 in A and 2 in B",
        ),
        (
            sh(RESOURCE_LIMITS=1 << 31) + GO,
            sh(RESOURCE_LIMITS=0) + GO,
            "dispatch",
            "COMPUTE_RESOURCE_LIMITS is 0x80000000 in A and 0x0 in B",
        ),
        (
            sh(RESOURCE_LIMITS=1) + GO,
            "LOAD_SH_REG_INDEX reg_offset=0x215 num_dwords=1\n" + GO,
            "dispatch",
            "COMPUTE_RESOURCE_LIMITS is 0x1 in A and unknown in B",
        ),
        (GO, f"{GO} cs_w32_en=1", "dispatch", "wave size is 64 in A and 32 in B"),
        (DRAW, f"{DRAW} use_opaque=1", "draw", "use_opaque is 0 in A and 1 in B"),
    ],
    ids=range(8),
)
def test_one_difference(a, b, kind, message):
    assert found(a, b) == [(kind, message, False)]


def test_the_compilers_fields_are_a_note_beside_a_difference_in_the_others():
    a, b = (sh(PGM_RSRC1=f"{{vgprs={i} priority={i} dx10_clamp=1}}") + GO for i in (1, 2))
    assert found(a, b) == [
        ("dispatch", "COMPUTE_PGM_RSRC1.priority is 1 in A and 2 in B", False),
        ("dispatch", "addresses and the compiler's registers differ", True),
    ]
    assert len(found(a, b.replace("vgprs=2", "vgprs=1"))) == 1


def test_each_place_of_a_difference_and_of_what_is_not_verified_counts():
    comparison = compared([GO, GO, GO], ["NOP", GO, f"{GO} cs_w32_en=1", f"{GO} cs_w32_en=1", COPY])
    assert [(a, b.partition("+")[0]) for a, b in comparison.differences[0].places] == [
        ("ib0+5", "ib0"),
        ("ib0+10", "ib0"),
    ]
    assert (list(comparison.unverified.values()), comparison.counts) == ([3], (3, 4))


def test_state_and_synchronisation_have_their_places():
    assert compared(sh(START_X=1, START_Y=1), sh(START_Y=2)).differences[1].places == [("ib0+3", "ib0+0")]
    assert compared(sh(START_X=1), "NOP").differences[0].places == [("ib0+0", "")]
    assert compared([GO, GO], [GO, f"{ALL} glv_inv=1", GO]).differences[0].places == [("ib0+5", "ib0+13")]


@pytest.mark.parametrize(
    ("common", "extra"),
    [
        (GO, GO.replace("dim_x=1", "dim_x=2")),
        (DRAW, DRAW.replace("=3", "=6")),
        (POLL, POLL.replace("EQUAL", "NOT_EQUAL")),
    ],
)
def test_work_among_others_of_its_kind_that_only_one_has(common, extra):
    (difference,) = compared([common, common], [extra, common, common]).differences
    assert difference.places == [("", "ib0+0")]


def test_a_changed_dispatch_is_paired_though_one_like_its_partner_comes_later():
    one, two, three = (GO.replace("dim_x=1", f"dim_x={i}") for i in (1, 2, 3))
    assert found([one, COPY, three], [two, COPY, three, one])[0][1].startswith("the grid is 1 x 1 x 1 in A")


def test_where_one_side_has_work_its_state_and_last_actions_do_not_count():
    assert [kind for kind, _, is_note in found([sh(START_X=1), COPY, f"{ALL} glv_inv=1"], "NOP") if not is_note] == [
        "transfer"
    ]


@pytest.mark.parametrize(
    "action",
    [
        "EVENT_WRITE event_index=PARTIAL_FLUSH event_type=CS_PARTIAL_FLUSH",
        *(f"{ALL} {each}=1" for each in ("gli_inv", "glk_inv", "glv_inv")),
    ],
)
def test_nothing_is_taken_to_have_been_done_before_a_stream(action):
    assert found("NOP", action)[0][1].startswith("only B does")


def test_the_registers_that_an_indirect_draw_loads_are_the_compilers_choice():
    assert found(f"{INDIRECT} start_inst_loc=1", f"{INDIRECT} start_inst_loc=2") == [
        ("draw", "start_inst_loc is 1 in A and 2 in B", True)
    ]


def test_more_user_data_is_the_same_only_if_the_shorter_is_among_it():
    assert compared(given(9, 9, 7), given(1, 9, 9, 7)).is_same and not compared(given(9, 7), given(7, 9, 1)).is_same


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
