"""The rows and sentences that the text, Markdown and HTML forms of `uarch` share."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ctcheck.reports.plain import counted
from ctcheck.uarch_models.results import MEASURED_TIE, TIE, Estimate, HotBlock, Measurement, Pick

if TYPE_CHECKING:
    from ctcheck.uarch_models.model import Model
    from ctcheck.uarch_models.picks import Study

TIES = f"A margin below {TIE:.0%} is within the models' error, and is called a tie. A tie goes to the lower estimate."
MEASURED = f"A measurement outranks a prediction. Measured variants tie within {MEASURED_TIE:.0%}."
NOT_MODELLED = "Cache misses and mispredicted branches are not modelled, nor instruction fetch unless calibrated."
Rows = list[list[str]]


def cycles(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{0 if value >= 100 else 1}f}"


def title(result: Estimate) -> str:
    values = "".join(f", {name} = {value}" for name, value in result.public_values.items())
    return result.function + (f" [{result.label}]" if result.label else "") + values


def predictor(llvm: str, results: Iterable[Estimate]) -> str:
    """Where the figures come from."""
    calibrated = {result.is_calibrated for result in results}
    names = {False: f"llvm-mca {llvm}", True: "ctcheck's pipeline on calibrated models"}
    return " and ".join(names[each] for each in sorted(calibrated or {False}))


def place(block: HotBlock) -> str:
    at = block.location
    return at.function + (f"+{at.offset:#x}" if at.offset else "") + (f" ({at.file}:{at.line})" if at.file else "")


def limit(block: HotBlock) -> str:
    return {"port": block.port, "dispatch": "dispatch", "chain": "dependency chains"}[block.limit]


def bottleneck(block: HotBlock) -> str:
    """In sentences."""
    port = "that" if block.limit == "port" else block.port
    needs = [f"{cycles(block.port_cycles)} on {port}", f"{cycles(block.dispatch_cycles)} for dispatch"]
    if block.chain_cycles >= 0.05 * block.cycles:  # else successive runs do not wait for one another
        needs.append(f"{cycles(block.chain_cycles)} along its longest chain")
    listed = f"{', '.join(needs[:-1])} and {needs[-1]}"
    return f"Limited by {limit(block)}. Of its {cycles(block.cycles)} cycles, the block needs {listed}."


def estimate_rows(results: Sequence[Estimate]) -> Rows:
    compared = any(result.against for result in results)
    rows = [["function", "CPU", "predicted cycles", "instructions", *["against", "ratio"] * compared]]
    for result in results:
        rows.append([title(result), result.cpu, cycles(result.cycles), f"{result.instructions:,}"])
        if other := result.against:
            rows[-1] += [cycles(other.cycles), f"{other.ratio:.3f}" + " (tie)" * other.tie]
        elif compared:
            rows[-1] += ["-", "-"]
    if any(result.caveats for result in results):
        for row, note in zip(rows, ["model", *("; ".join(result.caveats) for result in results)], strict=True):
            row.insert(2, note)
    return rows


def text_columns(results: Sequence[Estimate]) -> int:
    """Of `estimate_rows`."""
    return 2 + any(result.caveats for result in results)


def block_rows(result: Estimate) -> Rows:
    rows = [["hot block", "limited by", "share", "visits", "instructions", "cycles", "port", "dispatch", "chain"]]
    for block in result.blocks:
        numbers = map(cycles, (block.cycles, block.port_cycles, block.dispatch_cycles, block.chain_cycles))
        rows.append(
            [place(block), limit(block), f"{block.share:.0%}", f"{block.visits:,}", f"{block.instructions:,}", *numbers]
        )
    return rows


def listing_rows(block: HotBlock) -> Rows:
    rows = [["offset", "chain", "instruction", "ports", "starts", "waits"]]
    for line in block.listing:
        words = [f"+{line.offset:#x}", "*" * line.on_chain, line.text, "; ".join(line.ports)]
        rows.append([*words, str(line.start), str(line.waited or "")])
    return rows


def margin(pick: Pick) -> str:
    if pick.margin is None:
        return "no variant qualifies" if pick.variant is None else "the only one"
    longer = f"{pick.runner_up} {pick.margin:+.1%}"
    return f"tie: {longer}" if pick.tie else longer


def disagreement(pick: Pick) -> str:
    """Empty unless a measurement has overruled the model."""
    if not pick.predicted or pick.predicted == pick.variant:
        return ""
    if pick.predicted not in pick.measured or pick.variant not in pick.measured:
        return f"the model picks {pick.predicted}"
    longer = pick.measured[pick.predicted] / pick.measured[pick.variant] - 1
    return f"the model picks {pick.predicted}, which measures {longer:+.1%}"


def pick_rows(picks: Sequence[Pick]) -> Rows:
    """For one CPU. Where an operation was measured, a second row has those cycles."""
    variants = list(dict.fromkeys(name for pick in picks for name in (*pick.cycles, *pick.measured)))
    rows = [["operation", "pick", "next best", *variants]]
    for pick in picks:
        rows.append(
            [pick.operation, pick.variant or "-", margin(pick), *(cycles(pick.cycles.get(v)) for v in variants)]
        )
        if pick.measured:
            rows.append(["  measured", "", disagreement(pick), *(cycles(pick.measured.get(v)) for v in variants)])
    return rows


def picks_by_operation(study: "Study") -> dict[str, dict[str, Pick]]:
    """And then by CPU. An operation may have no code for some."""
    found: dict[str, dict[str, Pick]] = defaultdict(dict)
    for pick in study.picks:
        found[pick.operation][pick.cpu] = pick
    return dict(found)


def about(model: "Model", picks: Sequence[Pick]) -> str:
    """What the model was checked against, and any caveat that this leaves out."""
    others = (caveat for caveat in picks[0].caveats if caveat.lower() not in model.evidence.lower())
    return " ".join((model.evidence, *(f"{caveat}." for caveat in others)))


def notes(study: "Study") -> list[str]:
    """On the estimates of the user's own variants."""
    own = () if study.is_bundled else study.estimates.items()
    return list(dict.fromkeys(f"{variant}: {note}" for (_, _, variant), each in own for note in each.assumptions))


def picks_by_cpu(study: "Study") -> dict[str, list[Pick]]:
    return {model.name: [pick for pick in study.picks if pick.cpu == model.name] for model in study.models}


def exclusions(picks: Sequence[Pick]) -> list[str]:
    """Each names its CPUs, unless it holds on all."""
    cpus: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for pick in picks:
        for excluded in pick.excluded.items():
            cpus[excluded][pick.cpu] = None
    everywhere = len({pick.cpu for pick in picks})
    places = {key: "" if len(own) == everywhere else f" on {', '.join(own)}" for key, own in cpus.items()}
    return [f"{name} is not picked{place}: {why}" for (name, why), place in places.items()]


def proof_summary(study: "Study") -> list[tuple[str, str, str]]:
    """For each variant, its worst verdict and what that covers."""
    if not study.is_bundled:
        return [(proof.function, proof.verdict, proof.label or "its contract") for proof in study.proofs]
    found = []
    for label, total in Counter(proof.label for proof in study.proofs).items():
        failed = [proof for proof in study.proofs if proof.label == label and proof.verdict != "proved"]
        verdict = "leak" if any(proof.verdict == "leak" for proof in failed) else "inconclusive" if failed else "proved"
        found.append((label, verdict, ", ".join(proof.function for proof in failed) or counted(total, "function")))
    return found


@dataclass(frozen=True)
class Comparison:
    """For one machine. Each pair is an operation and a variant, with the predicted and the measured cycles."""

    title: str
    cpu: str | None
    pairs: list[tuple[str, str, float | None, float]]

    def rows(self) -> Rows:
        return [["operation", "variant", "predicted", "measured", "error"]] + [
            [operation, variant, cycles(predicted), cycles(real), f"{predicted / real - 1:+.1%}" if predicted else "-"]
            for operation, variant, predicted, real in self.pairs
        ]

    def summary(self, name: Callable[[str], str] = str) -> str:
        """`name` marks up the name of an operation."""
        known = [(operation, predicted, real) for operation, _, predicted, real in self.pairs if predicted]
        if not known:
            return "No model recognises this processor, so there are no predictions for it."
        error = sum(abs(predicted / real - 1) for _, predicted, real in known) / len(known)
        apart = [(a, b) for a in known for b in known if a[0] == b[0] and b[2] / a[2] - 1 >= MEASURED_TIE]
        reversed_in = sorted({a[0] for a, b in apart if a[1] >= b[1]})
        agreed = sum(a[1] < b[1] for a, b in apart)
        return (
            f"The predictions are off by {error:.1%} on average. The predicted order is the measured one for {agreed} "
            f"of {counted(len(apart), 'pair')} of variants, leaving out those that measure within {MEASURED_TIE:.0%}."
            + (f" The order differs for {', '.join(map(name, reversed_in))}." if reversed_in else "")
        )


def comparisons(study: "Study") -> list[Comparison]:
    """A later measurement of a variant on a machine replaces an earlier one."""
    machines: dict[tuple[str, str | None], dict[tuple[str, str], float]] = defaultdict(dict)
    for each in study.measurements:
        if each.check == "speed" and each.cycles:
            machines[_machine(each), each.cpu][each.operation, each.variant] = each.cycles
    found = []
    for (name, cpu), measured in machines.items():
        predicted = {key[1:]: result.cycles for key, result in study.estimates.items() if key[0] == cpu}
        found.append(Comparison(name, cpu, [(*key, predicted.get(key), real) for key, real in measured.items()]))
    return found


def _machine(measurement: Measurement) -> str:
    return f"{'This host' if measurement.machine == 'local' else measurement.machine}: {measurement.processor}"


def leakage_rows(measurements: Sequence[Measurement]) -> Rows:
    """Empty if there are no results of dudect."""
    rows = [
        [_machine(each), each.operation, each.variant, each.verdict, f"{each.max_t or 0:.1f}"]
        for each in dict.fromkeys(dataclasses.replace(each, cpu=None) for each in measurements)
        if each.check == "dudect"
    ]
    return [["machine", "operation", "variant", "verdict", "largest |t|"], *rows] if rows else []
