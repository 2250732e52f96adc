"""From the cycles of the loops to the cost of each form and the sizes of the core. No whole function has a say."""

import functools
import statistics
from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

from ctcheck.measure.loops import Loop
from ctcheck.uarch_models.calibration import experiments
from ctcheck.uarch_models.calibration.experiments import Experiments
from ctcheck.uarch_models.calibration.templates import ALL, OWN, Template, subjects
from ctcheck.uarch_models.costs import Choice, Core, Form, Scheduler
from ctcheck.uarch_models.dataflow import steps_for
from ctcheck.uarch_models.instructions import form_of
from ctcheck.uarch_models.pipeline import Pipeline

_ALUS = "ALUs"
_CLEARLY = 1.15  # a time that is this many times another is not the same time
_LEAST_USE, _ONE_PORT = 0.4, 1.18  # in cycles of one port
_LOOP_SLOTS = 0.2  # what a loop's own branch adds to each copy
_WITHIN = 0.8  # of a port's cycle: an instruction that uses this much of a unit runs on no other ports
_WIDEST = 32  # a model file takes no more ports
_LEAST_ENTRIES, _SIMULATED_TURNS = 16, 2
_OVERLAPPING = 0.85  # of a slow chain's time: a turn that is quicker has overlapped with the next


class Fit:
    """`cycles` lacks the loops that the CPU cannot run."""

    def __init__(self, plan: Experiments, cycles: Mapping[Loop, float]) -> None:
        self._plan, self._cycles = plan, cycles
        pace = min(self._each(plan.only(fillers)) for fillers, _ in plan.streams if fillers != ("nop",))
        self.dispatch_width = _each_cycle(pace)
        self._slot = 1 / self.dispatch_width
        # No instruction crosses between the register files and stays there, so each way counts for half.
        self._crossing = cycles[plan.round_trip()] / 2

    def _each(self, loop: Loop) -> float:
        return self._cycles[loop] / len(loop.body)

    def extensions(self) -> list[str]:
        return [name for name, loop in self._plan.extensions().items() if loop in self._cycles]

    @functools.cached_property
    def forms(self) -> dict[str, Form]:
        plan, cycles = self._plan, self._cycles
        microcoded = {name: Form(slots=round(cycles[loop] / self._slot)) for name, loop in plan.microcoded().items()}
        return {form.form: self._form(form) for form in plan.forms if plan.alone(form) in cycles} | microcoded

    def throughput(self, form: Template) -> float:
        """The cycles for each of many independent copies, with any separators."""
        return self._cycles[self._plan.alone(form)] / len(ALL)

    def _form(self, form: Template) -> Form:
        latencies = self._latencies(form)
        latency = latencies.pop("latency", 1)
        slots, uses = self._slots(form), self._uses(form)
        if separator := self._plan.separator(form):
            slots -= self._slots(separator)
            uses = {unit: cycles - self._uses(separator).get(unit, 0) for unit, cycles in uses.items()}
        else:
            explained = max(slots * self._slot, latency * len(form.outputs) / len(ALL), *uses.values())
            if self.throughput(form) > _CLEARLY * explained:  # it has a unit of its own
                uses[form.form.split()[0]] = self.throughput(form)
        if loops := self._plan.among_additions(form):
            uses[_ALUS] = statistics.mean(self._use_among_additions(form, loop) for loop in loops)
        units = {unit: busy for unit, busy in self._plan.units(form).items() if unit in uses}
        uses |= {unit: _in_ports(uses[unit], self._port_count(busy)) for unit, busy in units.items()}
        uses = {unit: round(cycles, 2) for unit, cycles in uses.items() if cycles}
        others = {name: cycles for name, cycles in latencies.items() if cycles != latency}
        return Form(latency, max(slots, 1), uses, others.get("first_input"), others.get("last_output"))

    def _port_count(self, busy: Template) -> int:
        return _each_cycle(self.throughput(busy))

    def _use_among_additions(self, form: Template, loop: Loop) -> float:
        names = [form_of(form.arch, text) for text in loop.body]
        additions = sum(name.startswith("ad") for name in names) * self.throughput(self._plan.units()[_ALUS])
        return (self._cycles[loop] - additions) / names.count(form.form)

    def _latencies(self, form: Template) -> dict[str, float]:
        found = {}
        for name, (loop, copies, closing) in self._plan.chains(form).items():
            cycles = (self._cycles[loop] - (self._crossing if closing else 0)) / copies
            found[name] = _whole(cycles)
        return found

    def _slots(self, form: Template) -> int:
        """The least that it adds to a stream that only dispatch limits. Any more is an effect of scheduling."""
        added = []
        for fillers, count in self._plan.streams:
            cycles, pace = (
                self._cycles[self._plan.beside(form, fillers, count)] / len(OWN),
                self._each(self._plan.only(fillers)),
            )
            is_dispatch_bound = self._slot / _CLEARLY < pace < self._slot * _CLEARLY
            if is_dispatch_bound and cycles > _CLEARLY * self.throughput(form):
                added.append(cycles / self._slot - count)
        return max(round(min(added, default=1) - _LOOP_SLOTS), 1)

    def _uses(self, form: Template) -> dict[str, float]:
        """What it adds to a stream that only one unit limits. A loop that something else limits says nothing."""
        uses, slots = {}, self._slots(form)
        for unit, busy in self._plan.units(form).items():
            added = []
            for count in experiments.BUSY_COUNTS:
                cycles = self._cycles.get(self._plan.beside(form, [busy.text], count), 0) / len(OWN)
                otherwise = max(self.throughput(form), (count + slots) * self._slot)
                if cycles > 1.03 * otherwise:
                    added.append(cycles - count * self.throughput(busy))
            if added:
                # Accesses side by side collide in ways that depend on their addresses.
                uses[unit] = min(*added, self.throughput(form)) if "mem" in form.form else statistics.mean(added)
        return uses

    @functools.cached_property
    def core(self) -> Core:
        plan, cycles = self._plan, self._cycles
        latencies = {
            name: cycles[chain] - (cycles[less] if less else 0) for name, (chain, less) in plan.latencies().items()
        }
        latencies["vector_load"] -= self._crossing
        paces = {size: self._each(plan.straight_code("short_code", size)) for size in experiments.CODE_SIZES}
        fastest, slowest = min(paces.values()), paces[max(paces)]
        cached = {size: pace for size, pace in paces.items() if pace <= (fastest + slowest) / 2}
        far = self._each(plan.straight_code("long_code", experiments.FAR_CODE_SIZE))
        core = Core(
            **{name: _whole(each) for name, each in latencies.items()},
            taken_branch=round(cycles[plan.taken_branch()], 1),
            cached_instructions=max(cached),
            cached_cycles=round(statistics.median(cached.values()), 3),
            decode_cycles=round(slowest, 3),
            byte_cycles=round(far / subjects(plan.arch)["core"]["long_code_bytes"], 4),
            in_flight={name: self._window(scan) for name, scan in plan.windows().items()},
            schedulers={name: self._scheduler(name) for name in subjects(plan.arch)["schedulers"]},
        )
        return replace(core, schedulers={name: self._best_choice(core, name) for name in core.schedulers})

    def _window(self, scan: Mapping[int, Loop]) -> int:
        serial = experiments.SLOW_STEPS * self._cycles[self._plan.slow_chain()]
        overlapping = [count for count, loop in scan.items() if self._cycles[loop] < _OVERLAPPING * serial]
        return max(overlapping, default=0) + experiments.DISTANCES.step

    def _scheduler(self, name: str) -> Scheduler:
        loop, link = self._plan.queue(name)
        entries = experiments.LONG_CHAIN - self._cycles[loop] / max(self._latencies(link)["first_input"], 1)
        return Scheduler(max(round(entries), _LEAST_ENTRIES), "late", self._ports(name))

    def _ports(self, scheduler: str) -> dict[str, tuple[int, ...]]:
        """A unit lies among the ports of those that its instruction also uses, and as far as it can off the others'."""
        busy = {unit: self._plan.units()[unit] for unit in subjects(self._plan.arch)["schedulers"][scheduler]["units"]}
        counts = {unit: self._port_count(each) for unit, each in busy.items()}
        ports: dict[str, tuple[int, ...]] = {}
        for unit in sorted(busy, key=lambda unit: -counts[unit]):
            uses = self._uses(busy[unit])
            signs = {other: -1 if uses.get(other, 0) * len(own) > _WITHIN else 1 for other, own in ports.items()}
            misfits = [
                sum(signs[other] for other in ports if port in ports[other]) for port in range(max(counts.values()))
            ]
            ports[unit] = tuple(sorted(sorted(range(len(misfits)), key=misfits.__getitem__)[: counts[unit]]))
        return ports

    def _best_choice(self, core: Core, name: str) -> Scheduler:
        """The way of choosing ports with which the pipeline comes closest to the tangled loops."""

        def error(scheduler: Scheduler) -> float:
            tried = replace(core, schedulers={**core.schedulers, name: scheduler})
            return sum(abs(self._simulated(tried, loop) / self._cycles[loop] - 1) for loop in self._plan.tangles(name))

        return min((replace(core.schedulers[name], choice=choice) for choice in get_args(Choice)), key=error)

    def _simulated(self, core: Core, loop: Loop) -> float:
        """The cycles of a body that has no branch and touches no memory, once it has run a few times."""
        steps = steps_for(self._plan.arch, loop.body) * 2 * _SIMULATED_TURNS
        timings = Pipeline(self._plan.arch, self.dispatch_width, core, self.forms).run(steps, [0] * len(steps))
        return (timings[-1].retired - timings[len(steps) // 2 - 1].retired) / _SIMULATED_TURNS


def _each_cycle(cycles: float) -> int:
    """How many run in a cycle, if each takes so many."""
    return min(max(round(1 / cycles), 1), _WIDEST)


def _in_ports(cycles: float, ports: int) -> float:
    """A use that is close to one port's cycle is that. A far smaller one is an effect of scheduling."""
    share = cycles * ports
    return 0 if share < _LEAST_USE else 1 / ports if 1 / _ONE_PORT < share < _ONE_PORT else cycles


def _whole(cycles: float) -> float:
    """A chain of instructions that take no time still has to be dispatched."""
    return 0 if cycles < 0.6 else round(cycles)
