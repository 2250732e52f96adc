"""The relocations of ELF for the Arm 64-bit architecture."""

from ctcheck.binary.aarch64 import ADRP, BRANCH, LITERAL, adr, bits, low12
from ctcheck.binary.elf.relocations import RelocationTypes
from ctcheck.binary.relocations import Field, Rule, integer
from ctcheck.contract.shapes import aligned


def _move(group: int, checked: bool) -> Field:
    return bits(5, 16, 16 * group, checked=checked)


def _first_move(group: int) -> Field:
    """The linker chooses between movz and movn by the sign. A negative value is left as not understood."""
    field = _move(group, True)
    return Field(4, lambda value, instruction: field.encode(value, instruction | 1 << 30))


_NOTHING = Rule("nothing", "zero", integer(1)._replace(size=0))
_UPPER_OFFSET = bits(10, 12, 12)._replace(made=lambda value: value & -0x1000)
_LAST_MOVE = _move(0, False)._replace(made=lambda value: value)  # after it, the register holds the whole offset

TYPES = RelocationTypes(
    rules={
        0: _NOTHING,  # NONE
        256: _NOTHING,
        257: Rule("symbol", "zero", integer(8)),  # ABS64
        258: Rule("symbol", "zero", integer(4)),  # ABS32
        259: Rule("symbol", "zero", integer(2)),  # ABS16
        260: Rule("symbol", "place", integer(8)),  # PREL64
        261: Rule("symbol", "place", integer(4, signed=True)),  # PREL32
        262: Rule("symbol", "place", integer(2, signed=True)),  # PREL16
        **{263 + i: Rule("symbol", "zero", _move(i // 2, i % 2 == 0)) for i in range(7)},  # MOVW_UABS_G0 to G3
        273: Rule("symbol", "place", LITERAL),  # LD_PREL_LO19
        274: Rule("symbol", "place", adr(0)),  # ADR_PREL_LO21
        275: Rule("symbol", "page", ADRP),  # ADR_PREL_PG_HI21
        276: Rule("symbol", "page", ADRP),  # ADR_PREL_PG_HI21_NC
        277: Rule("symbol", "zero", low12(0)),  # ADD_ABS_LO12_NC
        278: Rule("symbol", "zero", low12(0)),  # LDST8_ABS_LO12_NC
        279: Rule("symbol", "place", bits(5, 14, 2, signed=True)),  # TSTBR14
        280: Rule("symbol", "place", LITERAL),  # CONDBR19
        282: Rule("branch", "place", BRANCH),  # JUMP26
        283: Rule("branch", "place", BRANCH),  # CALL26
        284: Rule("symbol", "zero", low12(1)),  # LDST16_ABS_LO12_NC
        285: Rule("symbol", "zero", low12(2)),  # LDST32_ABS_LO12_NC
        286: Rule("symbol", "zero", low12(3)),  # LDST64_ABS_LO12_NC
        299: Rule("symbol", "zero", low12(4)),  # LDST128_ABS_LO12_NC
        307: Rule("symbol", "got", integer(8)),  # GOTREL64
        308: Rule("symbol", "got", integer(4, signed=True)),  # GOTREL32
        309: Rule("got", "place", LITERAL),  # GOT_LD_PREL19
        310: Rule("got", "got", bits(10, 12, 3)),  # LD64_GOTOFF_LO15
        311: Rule("got", "page", ADRP),  # ADR_GOT_PAGE
        312: Rule("got", "zero", low12(3)),  # LD64_GOT_LO12_NC
        313: Rule("got", "got", bits(10, 12, 3)),  # LD64_GOTPAGE_LO15: the table starts a page
        314: Rule("symbol", "place", integer(4, signed=True)),  # PLT32
        513: Rule("got_tls_index", "page", ADRP),  # TLSGD_ADR_PAGE21
        514: Rule("got_tls_index", "zero", low12(0)),  # TLSGD_ADD_LO12_NC
        541: Rule("got_thread_offset", "page", ADRP),  # TLSIE_ADR_GOTTPREL_PAGE21
        542: Rule("got_thread_offset", "zero", low12(3)),  # TLSIE_LD64_GOTTPREL_LO12_NC
        544: Rule("rest_of_thread_offset", "zero", _first_move(2)),  # TLSLE_MOVW_TPREL_G2
        545: Rule("rest_of_thread_offset", "zero", _first_move(1)),  # TLSLE_MOVW_TPREL_G1
        546: Rule("rest_of_thread_offset", "zero", _move(1, False)),  # TLSLE_MOVW_TPREL_G1_NC
        548: Rule("thread_offset", "zero", _LAST_MOVE),  # TLSLE_MOVW_TPREL_G0_NC
        549: Rule("thread_offset", "zero", _UPPER_OFFSET),  # TLSLE_ADD_TPREL_HI12
        551: Rule("rest_of_thread_offset", "zero", low12(0)),  # TLSLE_ADD_TPREL_LO12_NC
        **{553 + 2 * i: Rule("rest_of_thread_offset", "zero", low12(i)) for i in range(4)},  # TLSLE_LDSTn_TPREL_LO12_NC
        562: Rule("got_tls_descriptor", "page", ADRP),  # TLSDESC_ADR_PAGE21
        563: Rule("got_tls_descriptor", "zero", low12(3)),  # TLSDESC_LD64_LO12
        564: Rule("got_tls_descriptor", "zero", low12(0)),  # TLSDESC_ADD_LO12
        569: _NOTHING,  # TLSDESC_CALL
        571: Rule("rest_of_thread_offset", "zero", low12(4)),  # TLSLE_LDST128_TPREL_LO12_NC
    },
    dynamic={
        0: "nothing",
        257: "symbol",
        1024: "copy",
        1025: "symbol",  # GLOB_DAT
        1026: "symbol",  # JUMP_SLOT
        1027: "relative",
        1028: "tls_module",
        1029: "tls_offset",
        1030: "thread_offset",
        1031: "tls_descriptor",
        1032: "irelative",
    },
    relative=1027,
    addend_in_slot=True,
    thread_block=lambda size, alignment: aligned(16, alignment),
)
