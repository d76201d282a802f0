"""SDMA, the copy engine. The layouts are facts from Linux's `*_sdma_pkt_open.h`, Mesa and ROCr."""
