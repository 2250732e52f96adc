"""The audit of `--speculation`: a pair whose branches are made to go wrong must fit what is claimed of wrong paths."""

from collections.abc import Sequence
from random import Random

from ctcheck.audit.claims import Claims
from ctcheck.audit.pairs import Seen
from ctcheck.audit.stepwise import AuditedPair
from ctcheck.audit.world import Access
from ctcheck.code.code import code_of
from ctcheck.execute.blocks import Block
from ctcheck.execute.memory import Memory, StopError
from ctcheck.execute.wrong_paths import TransientMemory
from ctcheck.platform.calls import RETURN, CallPlan
from ctcheck.witness.trial import Trial

_FIRST_TURN, _LATER_TURNS = (0.05, 0.3, 0.9), (0, 0.1, 0.5)  # chances that a branch goes wrong
_NEAR_THE_TOP = 64  # bytes of the stack among which a stray store lands


class _Landing(TransientMemory):
    """A store that is in no object lands in the stack, as one may. Loads are listed."""

    def __init__(self, own: Memory, run: Trial, seed: int, accesses: list[Access], random: Random) -> None:
        super().__init__(own, seed, run.arch.word_bytes)
        self._run, self._accesses, self._random = run, accesses, random

    def load(self, address: int, size: int) -> int:
        self._accesses.append(Access(address, size, False, value := super().load(address, size)))
        return value

    def write(self, address: int, content: bytes, force: bool = False) -> None:
        if content and not self.is_void(address) and not self.is_mapped(address):
            address = self._run.registers[self._run.arch.stack_pointer] + self._random.randrange(_NEAR_THE_TOP)
        super().write(address, content)


class MispredictedPair(AuditedPair):
    """It stays on a wrong path until a barrier, a finding or the return ends that."""

    _is_wrong = _turns = False

    def begin(self, function: int) -> None:
        super().begin(function)
        self._chances = self._random.choice(_FIRST_TURN), self._random.choice(_LATER_TURNS)
        self._may_turn: dict[int, bool] = {}  # not every branch, or no pair would get past a long loop

    def before(self, block: Block) -> None:
        instruction = block.instructions[0] if block.instructions else None
        if self._is_wrong and instruction and code_of(self.image).is_barrier(instruction):
            raise StopError("its wrong path comes to a barrier")
        address = instruction.address if instruction else self._site
        if any(address == each for _, each in self.log.wrong_paths):  # it may end a wrong path that shadows this one
            raise StopError("it comes to a finding on wrong paths")
        super().before(block)
        is_branch = self._flow(block)[0] == "branch"
        may_turn = self._is_wrong or self._may_turn.setdefault(address, self._random.random() < 0.5)
        self._turns = bool(is_branch and may_turn) and self._random.random() < self._chances[self._is_wrong]

    def run_block(self, run: Trial, block: Block) -> tuple[int, Seen]:
        target, seen = super().run_block(run, block)
        instruction = block.instructions[0] if block.instructions else None
        flow, direct = self._flow(block)
        if instruction and self._turns:
            return instruction.address + instruction.size + (direct or 0) - target, seen
        if self._is_wrong and flow == "return" and not any(target in visit.targets for visit in self._visits):
            target = self._frames[-1].return_address or RETURN
        return target, (*seen[:-1], 0) if self._is_wrong and flow == "return" and instruction else seen

    def after(self, block: Block, targets: Sequence[int], seen: Sequence[Seen]) -> None:
        if self._turns and not self._is_wrong:
            # No right path need go there.
            self._visits = [visit._replace(targets=set(targets)) for visit in self._visits]
            super().after(block, targets, seen)
            self._go_wrong()
        else:
            super().after(block, targets, seen)

    def _go_wrong(self) -> None:
        self._is_wrong, self._first_turn, seed = True, self._address, self._random.random()
        self._claims = [claims.visits for claims in self.log.wrong_observers if isinstance(claims, Claims)]
        for number, (run, accesses) in enumerate(zip(self.runs, self._accesses, strict=False)):
            run.memory = _Landing(run.memory, run, number, accesses, Random(seed))

    def _check_accesses(self, block: Block) -> None:
        """On a wrong path they show in the values that later loads give."""
        if not self._is_wrong:
            super()._check_accesses(block)

    def _fail(self, problem: str) -> None:
        super()._fail(problem + (f", after a wrong turn at {self._name(self._first_turn)}" if self._is_wrong else ""))

    def note_freed(self, block: Block) -> None:
        if block.instructions or not self._is_wrong:
            super().note_freed(block)

    def returned(self, plan: CallPlan, entry: int) -> None:
        if self._is_wrong:
            raise StopError("its wrong path returns")
        super().returned(plan, entry)
