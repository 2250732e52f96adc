"""`ctcheck uarch pick` and `ctcheck uarch report`"""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctcheck.cli.measuring import ONE_VALUE, public_option, with_options
from ctcheck.cli.output import Command, OutputFile, emit, exit_with, output_options, progress
from ctcheck.cli.targets import DEFAULT_CONFIG, Selection, settings_options
from ctcheck.cli.uarch_options import model_options
from ctcheck.errors import InputError
from ctcheck.measure.options import Options
from ctcheck.outputs import require_not_output
from ctcheck.target import Target

if TYPE_CHECKING:
    from ctcheck.uarch_models.picks import Study

_UNNAMED = "rivals"  # the operation of the contracts on the command line


def _study_options(command: Command) -> Command:
    """Adds the parameters of `_study`, but for `explain` and `measure`."""
    return with_options(
        command,
        click.argument("words", nargs=-1, metavar="[BINARY CONTRACT...]"),
        click.option("--kernels", is_flag=True, help="The bundled kernels.  [default: unless ctcheck.toml has rivals]"),
        click.option("--config", type=click.Path(path_type=Path), help="Read this file in place of ./ctcheck.toml."),
        click.option("-k", "--only", multiple=True, metavar="GLOB", help="Only the operations with such a name."),
        click.option("--sysroot", type=click.Path(path_type=Path), help="Look for needed libraries under this folder."),
        public_option(ONE_VALUE),
        settings_options,
        model_options,
        click.option(
            "--measured",
            multiple=True,
            type=click.Path(path_type=Path),
            metavar="FILE.json",
            help="Results of `speed`, which outrank the predictions, or of `dudect`. Repeatable.",
        ),
    )


def _groups(selection: Selection, only: tuple[str, ...]) -> dict[str, list[Target]]:
    """The user's rivals. There are none where the bundled kernels are meant."""
    from ctcheck.uarch_models.rivals import like

    if selection.words:
        given = {_UNNAMED: selection.targets("speed")}
        return {name: given[name] for name in like(given, only)}
    is_listed = not selection.kernels and (selection.config or os.path.lexists(DEFAULT_CONFIG))
    checks = [check for check in selection.project.checks if check.rivals] if is_listed and selection.project else []
    if selection.config and not (checks or selection.kernels):
        raise InputError(f'{selection.config} lists no rivals. Add `rivals = "NAME"` to each [[check]] that has some.')
    groups: dict[str, list[Target]] = {}
    wanted = like(dict.fromkeys(check.rivals for check in checks), only) if checks else []
    for check in (check for check in checks if check.rivals in wanted):
        groups.setdefault(check.rivals, []).extend(
            dataclasses.replace(t, sysroot=selection.sysroot or t.sysroot, settings=selection.adjusted(t.settings))
            for contract in check.contracts
            for t in check.targets(contract)
        )
    return groups


def _verdicts_of(targets: list[Target], selection: Selection, is_bundled: bool, jobs: int | None) -> dict[Target, str]:
    """As `verify` gives them. A setting in ctcheck.toml may be meant for a contract that is no rival."""
    from ctcheck.project.run import verify_all

    is_listed = not (is_bundled or selection.words)
    checks = selection.project.checks if is_listed and selection.project else ()
    contracts = {target.contract for target in targets}
    has_others = any(contract not in contracts for check in checks for contract in check.contracts)
    results = verify_all(
        targets,
        () if is_bundled else selection.waivers,
        witnesses=False,
        replay=not is_bundled,
        is_whole=selection.is_whole and not has_others,
        jobs=jobs,
        on_result=lambda done, _: progress(f"verifying, {done / len(targets):.0%}"),
    )
    return {target: result.verdict for target, result in zip(targets, results, strict=True)}


def _study(
    cpus: tuple[str, ...],
    llvm_mca: Path | None,
    jobs: int | None,
    only: tuple[str, ...],
    public: dict[str, tuple[int, ...]],
    measured: tuple[Path, ...],
    measure: bool,
    explain: bool,
    **parameters: Any,
) -> "Study":
    from ctcheck.kernels.catalog import OPERATIONS
    from ctcheck.uarch_models import picks, rivals
    from ctcheck.uarch_models.mca import Mca
    from ctcheck.uarch_models.measurements import measure_host, read_measurements
    from ctcheck.uarch_models.model import select

    models, mca, selection = select(cpus), Mca.find(llvm_mca), Selection(**parameters)
    if groups := _groups(selection, only):
        entrants = rivals.own_entrants(groups, Options(public=public))
    elif (
        public
        or dataclasses.replace(selection, kernels=False, random_sources=()) != Selection()
        or selection.random_sources
    ):
        raise InputError(
            "the bundled kernels have their own lengths and settings. Give a binary and contracts with these options."
        )
    else:
        operations = rivals.like(OPERATIONS, only)
        progress("building the kernels")
        entrants = rivals.kernel_entrants(list(dict.fromkeys(model.arch for model in models)), operations, jobs)
    models = picks.fitting_models(models, entrants)
    entrants = [entrant for entrant in entrants if entrant.arch in {model.arch for model in models}]
    given = [each for path in measured for each in read_measurements(path, models, entrants)]
    estimates = picks.estimate_all(entrants, models, mca, explain=explain, jobs=jobs, progress=progress)
    proofs = list(dict.fromkeys(target for entrant in entrants for target in entrant.proofs))
    verdicts = _verdicts_of(proofs, selection, not groups, jobs)
    progress("measuring this host" * measure)
    measurements = [*(measure_host(models, entrants) if measure else ()), *given]
    progress("")
    return picks.study(entrants, models, mca, estimates, verdicts, measurements)


def _verdicts(study: "Study") -> list[str]:
    """A variant that a CPU cannot run is no fault, unless that leaves none."""
    undecided = any(result.reason and not result.lacks for result in study.estimates.values())
    undecided |= not all(pick.variant for pick in study.picks)
    leaks = [each.verdict for each in study.measurements if each.verdict == "leak"]
    return [proof.verdict for proof in study.proofs] + leaks + ["inconclusive"] * undecided


@click.command("pick")
@_study_options
@click.option("--measure/--no-measure", default=False, help="Time the variants on this host.  [default: no]")
@click.option("--write", is_flag=True, help="Save the picks in kernels/picks.json, for the library's run-time choice.")
@click.option("--check", is_flag=True, help="Exit with 1 if kernels/picks.json is out of date.")
@output_options("text", "json", "markdown")
def pick(write: bool, check: bool, format_name: str, output: Path | None, **parameters: Any) -> None:
    """Pick the fastest variant that verify proves, for each CPU.

    The variants are the given contracts, or the rivals in ctcheck.toml, or else the bundled kernels.

    \b
    ctcheck uarch pick libfoo.a 'mac_c(out t[16], secret m[n], public n)' 'mac_avx2(out t[16], secret m[n], public n)'
    """
    from ctcheck.reports import json, uarch_markdown, uarch_text
    from ctcheck.uarch_models import saved_picks
    from ctcheck.uarch_models.model import select

    require_not_output(saved_picks.PICKS_FILE)
    if (write or check) and (parameters["words"] or parameters["config"]):
        raise InputError("--write and --check are for the bundled kernels. Keep your own picks with --format json.")
    if write and (parameters["only"] or check):
        raise InputError("--write saves every operation afresh. Leave out -k and --check.")
    if write and (unknown := [model.name for model in select(parameters["cpus"]) if not model.is_recognisable]):
        raise InputError(f"the library could not recognise {unknown[0]}. Give its model a whole [match] table.")
    parameters["kernels"] |= write or check
    found = _study(**parameters, explain=False)
    if format_name == "json":
        emit(json.render("uarch pick", llvm=found.llvm, picks=found.picks, proofs=found.proofs), output)
    else:
        emit(uarch_text.picks(found) if format_name == "text" else uarch_markdown.report(found), output)
    if write and all(each.variant for each in found.picks):
        saved_picks.write_picks(found, keep_others=bool(parameters["cpus"]))
    elif write:
        click.echo("ctcheck: the picks are not saved, since some operation has no variant that qualifies", err=True)
    stale = saved_picks.stale_picks(found) if check else []
    if stale:
        click.echo(
            "\n".join(["ctcheck: kernels/picks.json is out of date. Run `ctcheck uarch pick --write`.", *stale]),
            err=True,
        )
    exit_with(_verdicts(found) + ["refuted"] * len(stale))


@click.command("report")
@_study_options
@click.option("--measure/--no-measure", default=True, help="Time the variants on this host.  [default: yes]")
@click.option("--summary", type=OutputFile(), help="Also write Markdown to this file.")
@output_options("html", "markdown")
def report(summary: Path | None, format_name: str, output: Path | None, **parameters: Any) -> None:
    """Explain the picks in one page, with predicted cycles beside measured ones.

    It takes the same variants as pick. Unless --no-measure is given, it runs them on this host, with your rights.

    \b
    ctcheck uarch report -o report.html
    """
    from ctcheck.reports import uarch_markdown

    found = _study(**parameters, explain=True)
    if format_name == "html":
        from ctcheck.reports import uarch_html

        emit(uarch_html.report(found), output)
    else:
        emit(uarch_markdown.report(found), output)
    if summary:
        emit(uarch_markdown.report(found), summary)
    exit_with(_verdicts(found))
