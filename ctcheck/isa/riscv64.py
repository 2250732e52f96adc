"""RISC-V with 64-bit words."""

from ctcheck.isa.riscv.architecture import architecture

BY_FORMAT = {"ELF": architecture(64)}
