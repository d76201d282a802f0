def test_a_header(cli):
    header, packet = cli("lookup", "c0031502", "--json").records[0]["entries"]
    assert (header["type"], header["dwords"], packet["name"]) == (3, 5, "DISPATCH_DIRECT")


def test_a_register_with_a_value(cli):
    [entry] = cli("lookup", "compute_pgm_rsrc2", "0x88", "--gpu", "GFX1030", "--json").records[0]["entries"]
    assert {name: value for name, value in entry["fields"].items() if value} == {"user_sgpr": 4, "tgid_x_en": 1}


def test_an_offset_across_generations(cli):
    text = cli("lookup", "0xb88c").out
    assert "COMPUTE_STATIC_THREAD_MGMT_SE8" in text and "COMPUTE_WAVE_RESTORE_ADDR_LO" in text


def test_a_packet_shows_what_depends_on_a_selector(cli):
    assert "where mem_space is MEMORY" in cli("lookup", "IT_WAIT_REG_MEM").out


def test_near_names(cli):
    result = cli("lookup", "RELASE_MEM")
    assert result.status == 2 and "did you mean RELEASE_MEM" in result.err
