"""Links 32-bit objects into firmware, with a small run-time library and the memory maps of real parts."""

from collections.abc import Sequence
from pathlib import Path

from ctcheck import toolchain

# Where flash and RAM start. With no RAM of its own, everything lies in one segment.
LAYOUTS: dict[str, tuple[int, int | None]] = {
    "stm32": (0x0800_0000, 0x2000_0000),
    "flash at zero": (0, 0x2000_0000),
    "high": (0x2040_0000, 0x8000_0000),
    "all at zero": (0, None),
    "all high": (0x8000_0000, None),
}
_SCRIPT = """
MEMORY {{ FLASH (rx) : ORIGIN = {flash:#x}, LENGTH = 16M  RAM (rw) : ORIGIN = {start:#x}, LENGTH = 16M }}
SECTIONS {{
    .text : {{ KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) }} > FLASH
    .ARM.exidx : {{ *(.ARM.exidx*) }} > FLASH
    .data : ALIGN(4) {{
        data_start = .; *(.data .data.*) __global_pointer$ = . + 0x800; *(.sdata .sdata.*) data_end = .;
    }} > {ram} AT > FLASH
    data_image = LOADADDR(.data);
    .bss (NOLOAD) : {{ *(.sbss .sbss.* .bss .bss.* COMMON) }} > {ram}
    .stack (NOLOAD) : ALIGN(16) {{ . += 0x2000; stack_top = .; }} > {ram}
}}
"""
RUNTIME = """
typedef __SIZE_TYPE__ size;
#define WEAK __attribute__((weak))
WEAK void *memmove(void *to, const void *from, size n) {
    volatile char *d = to; const char *s = from;
    if (d < s) while (n--) *d++ = *s++; else while (n--) d[n] = s[n];
    return to;
}
WEAK void *memcpy(void *to, const void *from, size n) {
    for (size i = 0; i != n; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}
WEAK void *memset(void *to, int byte, size n) {
    for (size i = 0; i != n; i++) ((volatile char *)to)[i] = byte;
    return to;
}
#ifdef __arm__
#define ALIGNED(N) \\
    WEAK void __aeabi_memcpy##N(void *d, const void *s, size n) { memcpy(d, s, n); } \\
    WEAK void __aeabi_memmove##N(void *d, const void *s, size n) { memmove(d, s, n); } \\
    WEAK void __aeabi_memset##N(void *d, size n, int byte) { memset(d, byte, n); } \\
    WEAK void __aeabi_memclr##N(void *d, size n) { memset(d, 0, n); }
ALIGNED() ALIGNED(4) ALIGNED(8)
#endif
extern char data_start[], data_end[], data_image[], stack_top[];
void reset(void) { memcpy(data_start, data_image, data_end - data_start); __builtin_trap(); }
#ifdef __arm__
__attribute__((section(".vectors"), used)) static void *const vectors[] = {stack_top, reset};
#endif
"""


def link(inputs: Sequence[str | Path], compiler: Sequence[str | Path], layout: str, output: Path) -> Path:
    """`compiler` starts the command that makes an object for the target. The `inputs` may hold options of lld."""
    flash, ram = LAYOUTS[layout]
    script, runtime = output.with_suffix(".ld"), output.with_suffix(".runtime.o")
    start, place = (0xD000_0000, "FLASH") if ram is None else (ram, "RAM")
    script.write_text(_SCRIPT.format(flash=flash, start=start, ram=place))
    toolchain.run(*compiler, "-Os", "-ffreestanding", "-xc", "-", "-o", runtime, stdin=RUNTIME)
    is_riscv = any("riscv" in str(word) for word in compiler)
    options = ("--entry=reset", *["--relax-gp"] * is_riscv, *["--omagic"] * (ram is None))
    toolchain.run(toolchain.llvm_tool("ld.lld"), *options, "-T", script, *inputs, runtime, "-o", output)
    return output
