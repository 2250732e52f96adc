"""When each instruction of a sample runs: by llvm-mca, or on a calibrated model by ctcheck's own pipeline."""

import itertools
from collections import Counter, OrderedDict
from collections.abc import Sequence

from ctcheck.execute.blocks import Block
from ctcheck.uarch_models.costs import Form
from ctcheck.uarch_models.instructions import BRANCH, form_of
from ctcheck.uarch_models.mca import Mca, Timing
from ctcheck.uarch_models.model import Model
from ctcheck.uarch_models.operands import operands_of
from ctcheck.uarch_models.pipeline import Pipeline
from ctcheck.uarch_models.rewrite import rewrite, spelled
from ctcheck.uarch_models.tracing import Trace


def timeline(mca: Mca, model: Model, trace: Trace, detail: bool) -> list[list[Timing]]:
    """For each step, the timings of the instructions that stand for it."""
    if not model.core:
        lines = rewrite(model, trace.steps)
        timings = iter(mca.simulate(model, list(itertools.chain(*lines)), detail))
        return [[next(timings) for _ in own] for own in lines]
    misses = _cache_misses(trace.path, model.core.cached_instructions)
    uncached = [misses.get(block, 0) for block, _, _, first in trace.sample.kept for _ in block.instructions[first:]]
    forms = {**model.forms, **_borrowed(mca, model, trace)}
    return [
        [timing] for timing in Pipeline(model.arch, model.dispatch_width, model.core, forms).run(trace.steps, uncached)
    ]


def unmeasured(model: Model, trace: Trace) -> Counter[str]:
    """How often the call runs each form that the model's calibration has left out."""
    found = Counter[str]()
    for block, count in Counter(trace.path if model.core else ()).items():
        for name in (form_of(model.arch, instruction.text) for instruction in block.instructions):
            if name != BRANCH and name not in model.forms:
                found[name] += count
    return found


def _borrowed(mca: Mca, model: Model, trace: Trace) -> dict[str, Form]:
    """LLVM's costs for the sample's other forms. Each has a unit to itself, since LLVM's are not the measured ones."""
    assert model.core
    steps = {form_of(model.arch, step.instruction.text): step for step in trace.steps}
    others = {name: step for name, step in steps.items() if name != BRANCH and name not in model.forms}
    lines = [spelled(model, step.instruction.text) for step in others.values()]
    forms = {}
    for (name, step), timing in zip(others.items(), mca.simulate(model, lines, True) if lines else (), strict=True):
        latency: float = timing.executed - timing.issued
        if operands_of(model.arch, step.instruction).loads:
            latency -= model.core.load
        forms[name] = Form(max(latency, 1), max(timing.uops, 1), {name: max(timing.ports.values(), default=0)})
    return forms


def _cache_misses(path: Sequence[Block], capacity: int) -> dict[Block, float]:
    """The share of each block's visits that find it gone from the cache of decoded instructions, when calls repeat."""
    visits = Counter(path)
    if sum(len(block.instructions) for block in visits) <= capacity:
        return {}
    cache, held, misses = OrderedDict[Block, None](), 0, Counter[Block]()
    for is_warm in (False, True):
        for block in path:
            if block in cache:
                cache.move_to_end(block)
                continue
            misses[block] += is_warm
            cache[block], held = None, held + len(block.instructions)
            while held > capacity:
                held -= len(cache.popitem(last=False)[0].instructions)
    return {block: count / visits[block] for block, count in misses.items()}
