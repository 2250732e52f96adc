"""Calls of the functions that the user has named as sources of randomness, or in releases."""

import itertools
from collections.abc import Callable, Sequence

from ctcheck.taint.budget import BudgetSpentError
from ctcheck.taint.domains.bits import anything
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.state import Paths, State, each_of
from ctcheck.taint.domains.values import Value, made_public, secret_bits
from ctcheck.taint.models.call import Call, Model
from ctcheck.taint.observers import Observer
from ctcheck.taint.semantics.access import Access
from ctcheck.taint.semantics.marks import described
from ctcheck.target import Release


class _Writes(Observer):
    """Notes what a function writes outside its own frames."""

    def __init__(self, call: Call) -> None:
        self._stack, self._depth = call.context.stack, len(call.context.frames) - 1
        self.areas: dict[tuple[int, int], AccessRange] = {}

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        for area in areas if writing else ():
            depth = self._stack.depth_of(area.address) if area.owner is None else area.owner
            if depth is None or depth < self._depth:
                self.areas[area.start, area.end] = area


class SpecialCall:
    def __init__(self, access: Access, function: int, state: State) -> None:
        self._call, self._context, self._function = Call(access, function, state), access.context, function
        self._copies = dict(self._context.program.special[function])
        settings = self._context.settings
        self.source = next((each for each in settings.random_sources if each.function in self._copies), None)
        self._releases = [each for each in settings.releases if each.function in self._copies]
        self._arguments: dict[Release, tuple[str, Value]] = {}
        self._context.log.named.update(self._copies)
        for name, copy in self._copies.items():
            thunks = self._context.program.functions.thunks_to(function) if self._releases else ()
            if others := {*copy.twins, *thunks} - self._copies.keys():
                self._context.doubt(f"{name} shares its code with {min(others)}, so their calls cannot be told apart")
        if self._releases and self._may_be_of_hidden_twin():
            self._context.doubt(
                f"this file has no symbol table, so this may be a call of another function that was folded into "
                f"{self._releases[0].function}. Give its objects, or keep its symbols"
            )

    def _may_be_of_hidden_twin(self) -> bool:
        """A call from another file, or through a stub, names the function that it means."""
        context, program = self._context, self._context.program
        callee, caller = (context.image.linker.space.at(each) for each in (self._function, context.caller))
        if not (callee and callee.unit and callee.unit.may_hide_twins and caller and caller.unit is callee.unit):
            return False
        site = program.code.instruction_at(context.caller)
        target = program.arch.flow(site)[1] if site else None
        return context.caller != self._function and (target is None or not program.is_stub(target))

    def release_on_entry(self) -> None:
        for release in list(self._releases):
            place = self._argument(release)
            if place is None:
                self._releases.remove(release)
                self._context.doubt(
                    f"this calls what may be a clone of {release.function}, and cannot tell where it takes argument "
                    f"{release.argument}. Build with -g, or keep the function from being cloned"
                )
            else:
                self._arguments[release] = place
        for release in self._releases:
            if release.at == "entry":
                self._release(release, self._call.state)

    def release_on_return(self, state: State) -> None:
        for release in self._releases:
            if release.at == "return":
                self._release(release, state)
        # An argument may be only a part of its register, and a caller that knows the function may keep the rest there.
        for release, (name, value) in self._arguments.items():
            is_register = name and release.argument is not None
            if is_register and name not in self._context.program.functions.clobbers(self._function):
                state.registers[name] = value

    def _argument(self, release: Release) -> tuple[str, Value] | None:
        """The register that a release is about, if any, and the argument as it is now."""
        from ctcheck.binary.copies import argument_register

        names, index, context = self._call.convention.arguments, release.argument, self._context
        if index is None:
            return self._call.convention.result * self._writes_result(), 0
        if not self._copies[release.function].is_clone:
            return names[index] if index < len(names) else "", self._call.argument(index)
        number = argument_register(context.image, release.function, self._function, index)
        name = None if number is None else context.arch.dwarf_registers.get(number)
        return (name, self._call.state.registers[name]) if name in context.arch.convention.arguments else None

    def _writes_result(self) -> bool:
        """A caller may keep something of its own in that register, if it knows that the function leaves it alone."""
        return self._call.convention.result in self._context.program.functions.clobbers(self._function)

    def _release(self, release: Release, state: State) -> None:
        name, argument = self._arguments[release]
        if release.argument is None or release.end is None:
            if name:
                state.registers[name] = made_public(state.registers[name], state.constraints)
        else:
            start = Call(self._call.access, self._function, state).offset(argument, release.start)
            self._call.access.release(state, start, release.end - release.start)
        self._context.log.releases[self._function, described(release)] = None
        self._context.log.released[self._function, release] = name

    def run_source(
        self, run_body: Callable[[int, State], Paths], run_model: Callable[[int, Model, State], Paths]
    ) -> Paths:
        """The compiler may have changed the arguments of a local function, so that one is followed if it can be."""
        assert self.source
        context, state, copy = self._context, self._call.state, self._copies[self.source.function]
        context.assume(
            f"{self.source.function} fills its buffer with secret bytes, and does nothing else that matters."
        )
        context.log.made_secrets = True
        if copy.is_local or copy.is_clone:
            doubts, budget, context.log.doubts = context.log.doubts, context.budget.limit, {}
            try:
                outcomes = self._with_writes_secret(run_body, state.copy())
            except BudgetSpentError:
                doubts.update(context.log.doubts)
                raise
            finally:
                own, context.log.doubts = context.log.doubts, doubts
            if copy.is_clone or not own:
                doubts.update(own)
                return outcomes
            context.budget.limit = budget
        return run_model(self._function, self.fill, state)

    def fill(self, call: Call) -> None:
        assert self.source
        call.access.fill(
            call.state, call.argument(self.source.buffer), call.length(self.source.length), anything(64, True)
        )
        if not self._writes_result():
            call.result = call.state.registers.get(call.convention.result, 0)

    def _with_writes_secret(self, run_body: Callable[[int, State], Paths], state: State) -> Paths:
        """All that it writes is secret once it returns. What it does is a finding only if it is given a secret."""
        assert self.source
        positions = range(max(self.source.buffer, self.source.length) + 1)
        is_given_secret = any(secret_bits(self._call.argument(index)) for index in positions)
        context, writes = self._context, _Writes(self._call)
        leaks, detours = context.log.leaks.copy(), len(context.detours)
        context.observers.append(writes)
        context.generation += 1  # so that its failures stay on these paths
        try:
            outcomes = run_body(self._function, state)
        finally:
            context.generation -= 1
            context.observers.remove(writes)
            context.log.leaks = context.log.leaks if is_given_secret else leaks
        thrown = (each for detour in itertools.islice(context.detours, detours, None) for each in each_of(detour.paths))
        for (_, outcome), area in itertools.product([*each_of(outcomes), *thrown], writes.areas.values()):
            self._call.access.make_secret(outcome, area)
        return outcomes
