"""A pair of runs that is held to the engine's claims at every instruction."""

import errno
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from ctcheck.audit.claims import MEMORY, MODEL, NUMBER, Base, Claim, Claims, Described, Registers, Touched, Visit
from ctcheck.audit.pairs import Seen
from ctcheck.audit.wiped import WipedPair
from ctcheck.audit.world import Access, WatchedMemory, fails, public_numbers, set_flags
from ctcheck.contract.model import Contract
from ctcheck.execute.blocks import FINDINGS, Block
from ctcheck.execute.call import place_arguments, run_calls
from ctcheck.execute.memory import StopError
from ctcheck.findings import Finding
from ctcheck.isa.ir import Flow
from ctcheck.platform.library import FUNCTIONS
from ctcheck.taint.domains.bits import is_pointer, masks
from ctcheck.taint.domains.intervals import MODULUS, Interval
from ctcheck.witness.remains import is_reported
from ctcheck.witness.trial import Trial

_COPYING = [name for name, function in FUNCTIONS.items() if function.effect in ("copy", "fill", "compare")]


class _Frame(NamedTuple):
    site: int
    stack: int
    return_address: int


class ViolationError(Exception):
    pass


class AuditedPair(WipedPair):
    is_stepwise = True
    steps = 0

    def prepare(self, random: Random, most_steps: int, choice: int, earlier: Contract | None) -> None:
        self._random, self._most_steps = random, most_steps
        self._claims = [claims.visits for claims in self.log.observers if isinstance(claims, Claims)]
        self._doubts = {note.address for note in self.log.doubts}
        self._accesses = [run.memory.accesses for run in self.runs if isinstance(run.memory, WatchedMemory)]
        self._frames: list[_Frame] = []
        self._visits: list[Visit] = []
        self._sites: tuple[int, ...] = ()
        self._is_forced = (
            any(len(self.log.pointers[each]) > 1 for each in self.set_pointers(choice // 2)) and choice > 1
        )
        if choice % 4 > 1 and not self.target.settings.from_start:
            set_flags(self, random)
        values: dict[str, int] = {}
        if earlier:
            values = public_numbers(earlier, random) | {b.name: random.getrandbits(512) for b in earlier.buffers}
        for run in self.runs:
            for buffer in (each for each in self.target.contract.buffers if each.role == "out"):
                start = run.named[buffer.name]
                if not buffer.public_ranges:
                    run.memory.write(start, run.random.randbytes(run.memory.size_of(start)))
            if earlier and run_calls(run, earlier, place_arguments(run, earlier, values)).stopped:
                raise StopError("the earlier call does not return")
        self._stack = self.runs[0].registers[self.arch.stack_pointer] - 16 * random.randrange(16)

    def begin(self, function: int) -> None:
        """Every call starts from one stack pointer, and from registers that hold the same noise in both runs."""
        kept = (self.arch.stack_pointer, self.arch.thread_pointer, self.arch.global_pointer)
        noise = {
            name: self._random.getrandbits(width) for name, width in self.arch.registers.items() if name not in kept
        }
        for run in self.runs:
            run.registers.update(noise | {self.arch.stack_pointer: self._stack})
        self._frames, self._sites = [], (function,)

    def before(self, block: Block) -> None:
        self.steps += 1
        first = self.runs[0]
        if not self._frames:
            self._frames.append(_Frame(0, first.registers[self.arch.stack_pointer], 0))
        address = self._address = block.instructions[0].address if block.instructions else MODEL
        if self.steps > self._most_steps or address in self._doubts:
            raise StopError("it reaches a doubt" if address in self._doubts else "it runs too long")
        self._visits = [visit for visits in self._claims if (visit := visits.get((self._sites, address)))]
        if address != MODEL:
            if not self._visits:
                self._fail("it is reached, and the engine ruled that out")
            self._check([visit.operands for visit in self._visits], "before it")
        self.note_freed(block)
        self._fails = None if self.log.leaves_out_failures else fails(block.model, self._random)
        for accesses in self._accesses:
            accesses.clear()

    def run_block(self, run: Trial, block: Block) -> tuple[int, Seen]:
        if self._fails is None:
            return block.run(run)
        run.memory.store(run.errno, 4, errno.ENOMEM)
        return run.leave(self._fails), ()

    def after(self, block: Block, targets: Sequence[int], seen: Sequence[Seen]) -> None:
        if block.instructions or block.model in _COPYING:
            self._check_accesses(block)
        if seen[0] != seen[-1] and not block.model:
            self._check_leak(block, seen)
        if targets[0] != targets[-1] or (seen[0] != seen[-1] and block.model):
            del self.runs[1:]  # what is public after that is so only along each path by itself
        for run, accesses in zip(self.runs, self._accesses, strict=False):
            run.registers[MEMORY] = accesses[0].value if accesses else 0
        if block.instructions:
            self._check([visit.results for visit in self._visits], "after it")
        self._follow(block, targets[0])

    def _follow(self, block: Block, target: int) -> None:
        """Checks the edge, and keeps the call stack as the engine does."""
        instruction = block.instructions[0] if block.instructions else None
        flow, direct = self._flow(block)
        is_chosen = flow == "branch" or (flow != "next" and direct is None)
        if is_chosen and target and not any(target in visit.targets for visit in self._visits):
            self._fail(f"it goes to {self._name(target)}, and the engine ruled that out")
        if instruction and flow == "call":
            stack = self.runs[0].registers[self.arch.stack_pointer]
            self._frames.append(_Frame(instruction.address, stack, instruction.address + instruction.size))
        elif flow == "return" and len(self._frames) > 1:
            left = self._frames.pop()
            if target != left.return_address == self._frames[-1].return_address:
                self._frames.pop()
        if flow in ("call", "return"):
            self._sites = (self._sites[0], *[frame.site for frame in self._frames[1:]])

    def _flow(self, block: Block) -> tuple[Flow, int | None]:
        if block.instructions:
            return self.arch.flow(block.instructions[0])
        return "next" if block.model == "valgrind" else "return", 0

    def _check(self, variants: Iterable[Registers], when: str) -> None:
        """The claims of one visit must hold. Another may have read or written other registers."""
        first, second, problem = self.runs[0].registers, self.runs[-1].registers, "the engine ended the path here"
        for known in variants:
            for names, claims in known.items():
                for name, choices in zip(names, claims, strict=True):
                    a, b = first[name], second[name]
                    if not ((a == b and a in choices) or any(self._fits(each, a, b) for each in choices)):
                        problem = f"{when}, {name} holds {a:#x} and {b:#x}, and the engine claimed {choices}"
                        break
                else:
                    return
        self._fail(problem)

    def _fits(self, claim: Claim, a: int, b: int) -> bool:
        known = claim.bits if isinstance(claim, Described) else claim
        modulus = 1 << 8 * self.arch.word_bytes if is_pointer(known) else MODULUS  # a narrow address may have wrapped
        ones, unknown, secret = masks(known)
        ones = ones % modulus if modulus < MODULUS else ones
        if a & ~unknown != ones or b & ~unknown != ones or (a ^ b) & ~secret:
            return False
        if not isinstance(claim, Described):
            return True
        origin = self._origin(claim.base, a)
        return all(
            _is_in(value, claim.bounds, modulus) and _is_in(value - origin, claim.offset, modulus) for value in (a, b)
        )

    def _origin(self, base: Base, address: int) -> int:
        kind, which = base
        if base == NUMBER:
            return 0
        if kind == "heap":
            return self.runs[0].memory.allocation_at(address)
        return self.runs[0].named[str(which)] if kind == "buffer" else self._frames[int(which)].stack

    def _check_accesses(self, block: Block) -> None:
        is_whole = bool(block.instructions) and all(site.size or site.kind != "load" for site in block.sites)
        is_whole = is_whole and all(site.size or site.kind != "store" for site in block.sites)
        return_address = self._frames[-1].stack if block.model and not self.arch.link_register else None
        for access in (each for accesses in self._accesses[: len(self.runs)] for each in accesses):
            claims = [each for visit in self._visits for each in (visit.writes, () if access.writes else visit.reads)]
            claimed = [touched for each in claims for touched in each]
            is_claimed = any(self._covers(touched, access, is_whole) for touched in claimed)
            if not is_claimed and not is_whole:  # the engine may have gone through it piece by piece
                pieces = (Access(access.address + at, 1, access.writes) for at in range(access.size))
                is_claimed = all(any(self._covers(touched, piece, False) for touched in claimed) for piece in pieces)
            if access.size and access.address != return_address and not is_claimed:
                if self._is_forced and self._address in self.log.assuming:  # no real run may have that pointer
                    raise StopError("it overflows an object, with a pointer that the audit has set")
                self._fail(f"it makes {access}, and the engine claimed {claimed} from {self._frames[0].stack}")

    def _covers(self, touched: Touched, access: Access, is_whole: bool) -> bool:
        offset = access.address - self._origin(touched.base, access.address)
        is_inside = touched.start <= offset <= touched.end - access.size
        return is_inside and not (is_whole and (offset - touched.start) % touched.step)

    def _check_leak(self, block: Block, seen: Sequence[Seen]) -> None:
        for site, a, b in zip(block.sites, *seen, strict=True):
            if a != b and (FINDINGS[site.kind], self._address) not in self.log.leaks:
                self._fail(f"its {site.kind} shows {a:#x} and {b:#x}, and there is no finding")

    def check_residues(self, findings: Sequence[Finding]) -> None:
        """Each byte that differs must be one that a finding names."""
        for area, place in self.left if not self._doubts else ():
            pieces = (area._replace(start=area.start + at, size=1) for at in range(area.size))
            if not all(any(is_reported(self.image, each, piece) for each in findings) for piece in pieces):
                raise ViolationError(f"the runs leave different bytes at {place}, and no finding says so")

    def _name(self, address: int) -> str:
        place = self.image.locate(address, lines=False)
        return f"{place.function}+{place.offset:#x}"

    def _fail(self, problem: str) -> None:
        """Past a doubt that has no instruction of its own, the engine claims nothing."""
        if self._doubts.intersection(self._sites[1:]) or (self._doubts and self._address == MODEL):
            raise StopError("it reaches a doubt")
        where = self._sites[-1] if self._address == MODEL else self._address
        raise ViolationError(f"{self._name(where or 0)}: {problem}")


def _is_in(value: int, interval: Interval, modulus: int) -> bool:
    return (value - interval[0]) % modulus <= interval[1] - interval[0]
