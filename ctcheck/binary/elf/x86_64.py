"""The relocations of the x86-64 System V ABI."""

from ctcheck.binary.elf.relocations import RelocationTypes
from ctcheck.binary.relocations import Rule, integer
from ctcheck.contract.shapes import aligned

_QUAD, _SIGNED, _NONE = integer(8), integer(4, signed=True), integer(1)._replace(size=0)

TYPES = RelocationTypes(
    rules={
        0: Rule("nothing", "zero", _NONE),  # NONE
        1: Rule("symbol", "zero", _QUAD),  # 64
        2: Rule("symbol", "place", _SIGNED),  # PC32
        3: Rule("got", "got", _SIGNED),  # GOT32
        4: Rule("branch", "place", _SIGNED),  # PLT32
        9: Rule("got", "place", _SIGNED),  # GOTPCREL
        10: Rule("symbol", "zero", integer(4, signed=False)),  # 32
        11: Rule("symbol", "zero", _SIGNED),  # 32S
        12: Rule("symbol", "zero", integer(2)),  # 16
        13: Rule("symbol", "place", integer(2, signed=True)),  # PC16
        14: Rule("symbol", "zero", integer(1)),  # 8
        15: Rule("symbol", "place", integer(1, signed=True)),  # PC8
        17: Rule("thread_offset", "zero", _QUAD),  # DTPOFF64
        18: Rule("thread_offset", "zero", _QUAD),  # TPOFF64
        19: Rule("got_tls_index", "place", _SIGNED),  # TLSGD
        20: Rule("got_tls_module", "place", _SIGNED),  # TLSLD
        21: Rule("thread_offset", "zero", _SIGNED),  # DTPOFF32
        22: Rule("got_thread_offset", "place", _SIGNED),  # GOTTPOFF
        23: Rule("thread_offset", "zero", _SIGNED),  # TPOFF32
        24: Rule("symbol", "place", _QUAD),  # PC64
        25: Rule("symbol", "got", _QUAD),  # GOTOFF64
        26: Rule("got_base", "place", _SIGNED),  # GOTPC32
        27: Rule("got", "got", _QUAD),  # GOT64
        28: Rule("got", "place", _QUAD),  # GOTPCREL64
        29: Rule("got_base", "place", _QUAD),  # GOTPC64
        30: Rule("got", "got", _QUAD),  # GOTPLT64
        31: Rule("symbol", "got", _QUAD),  # PLTOFF64
        32: Rule("size", "zero", integer(4)),  # SIZE32
        33: Rule("size", "zero", _QUAD),  # SIZE64
        34: Rule("got_tls_descriptor", "place", _SIGNED),  # GOTPC32_TLSDESC
        35: Rule("nothing", "zero", _NONE),  # TLSDESC_CALL
        41: Rule("got", "place", _SIGNED),  # GOTPCRELX
        42: Rule("got", "place", _SIGNED),  # REX_GOTPCRELX
    },
    dynamic={
        0: "nothing",
        1: "symbol",
        5: "copy",
        6: "slot",  # GLOB_DAT
        7: "slot",  # JUMP_SLOT
        8: "relative",
        16: "tls_module",
        17: "tls_offset",
        18: "thread_offset",
        36: "tls_descriptor",
        37: "irelative",
    },
    relative=8,
    addend_in_slot=False,
    thread_block=lambda size, alignment: -aligned(size, alignment),
)
