"""What a library function may leave in registers and on the stack, beside its effect.

No caller with defined behaviour reads any of it. It counts for what a call leaves behind, and on a wrong path.
"""

import re
from collections.abc import Sequence

from ctcheck.isa.operations import signed
from ctcheck.platform.library import FUNCTIONS
from ctcheck.taint.blocks import Instruction
from ctcheck.taint.context import Context
from ctcheck.taint.domains.bits import anything
from ctcheck.taint.domains.linear import Linear, subtract
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import ANY_WORD
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import secret_bits
from ctcheck.taint.observers import Observer
from ctcheck.taint.semantics.blame import upper

SAVED_BYTES = 512  # below its stack pointer, within which a library function keeps its caller's registers
_BULK = ("copy", "fill", "repeat", "compare", "measure")  # how the effects start that work through memory
_WITHOUT_FRAME = ("errno", "probe", "check_cookie", "thread_offset")
_WITHOUT_RESULT = re.compile(r"^free$|^_Zd[la]Pv|^\?\?(3|_V)@|dealloc$")
_NOT_FOR_DATA = re.compile(r"(k|mm)\d")  # masks, and the registers that x87 code needs left alone


class Traces(Observer):
    """A part of the models: unlike a check, it changes the state in which each returns."""

    is_stepwise = False

    def __init__(self, context: Context) -> None:
        arch, convention = context.arch, context.program.convention
        kept = {arch.stack_pointer, arch.thread_pointer, arch.global_pointer, convention.result}
        kept |= set() if arch.code_mark else {arch.link_register}  # Thumb can return by `pop`, with data in `lr`
        kept |= {*context.program.preserved, *(arch.go_registers if context.image.is_go else ())}
        self._context = context
        self._scratch = {
            name: width
            for name, width in arch.registers.items()
            if width > 1 and name not in kept and not _NOT_FOR_DATA.fullmatch(name)
        }
        self._were_secret: set[str] = set()  # among the flags and the register of the result
        self._has_read_secret = False

    def before(self, state: State, instruction: Instruction | None) -> None:
        names = (*self._context.arch.flags, self._context.program.convention.result)
        self._were_secret = {name for name in names if secret_bits(state.registers[name])}
        self._has_read_secret = False

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        for area in areas if self._context.block is None and not writing else ():
            if area.region.writable and area.start < area.end:
                word = state.memory.summary(area.region, area.start, area.end, state.constraints)
                self._has_read_secret |= bool(secret_bits(word))

    def leaving(self, state: State, function: int) -> None:
        context = self._context
        name = context.log.models.get(function, "")
        effect = FUNCTIONS[name].effect if name in FUNCTIONS else ""
        is_bulk = effect.startswith(_BULK) or name.startswith("runtime.mem")
        kept = [] if is_bulk else list(context.arch.flags)  # a bulk one compares its length, which sets every flag
        kept += [context.program.convention.result] * bool(_WITHOUT_RESULT.search(name))
        for each in filter(self._were_secret.__contains__, kept):
            state.registers[each] = anything(context.arch.registers[each], secret=True)
        is_own_source = function in context.program.special and context.image.is_code(function)
        if is_own_source or effect in _WITHOUT_FRAME or name.startswith("__msan_"):
            return
        if self._has_read_secret or self._makes_secret(state, function, name):
            self._fill_scratch(state)
        may_save = not (is_bulk and context.program.convention.has_leaf_copies)
        if may_save and any(secret_bits(state.registers[each]) for each in context.program.preserved):
            self._spill(state)

    def _makes_secret(self, state: State, function: int, name: str) -> bool:
        if name not in FUNCTIONS:
            return function in self._context.program.special
        effect, roles, *_ = FUNCTIONS[name]
        slot = self._context.program.plan_call(function).argument(roles.index("byte")) if "byte" in roles else None
        return effect.startswith("draw") or (isinstance(slot, str) and bool(secret_bits(state.registers[slot]) & 0xFF))

    def _fill_scratch(self, state: State) -> None:
        for name, width in self._scratch.items():
            state.registers[name] = anything(width, secret=True, pointer=True)
            state.blame[name] = state.blame[upper(name)] = self._context.address
        for observer in self._context.observers:
            observer.clobbered(self._scratch)

    def _spill(self, state: State) -> None:
        context, pointer = self._context, state.registers[self._context.arch.stack_pointer]
        context.effects += 1
        if isinstance(pointer, Linear) and context.stack.depth_of(pointer) is not None:
            top = context.stack.canonical(pointer)
            region = context.stack.region_for(top, pointer)[0]
            if isinstance(offset := subtract(top, region.base), int):
                end = region.origin + signed(offset, 64) - (0 if context.arch.link_register else context.layout.word)
                state.memory.fill(region, end - SAVED_BYTES, end, ANY_WORD, state.constraints)
                if context.blame:
                    context.blame.stored(state, region, end - SAVED_BYTES, SAVED_BYTES, ANY_WORD, 0)
                return
        if context.blame:
            context.doubt("this may save a secret on the stack, at a place that is not known")
