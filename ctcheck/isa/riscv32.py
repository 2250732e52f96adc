"""RISC-V with 32-bit words."""

from ctcheck.isa.riscv.architecture import architecture

BY_FORMAT = {"ELF": architecture(32)}
