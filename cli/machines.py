"""Turns --host and --ec2 into machines, and runs a measurement on them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from ctcheck.cli.measuring import Duration, status_line, take, with_options
from ctcheck.cli.output import Command, emit, exit_with, progress, reported
from ctcheck.cli.targets import Purpose, select_targets
from ctcheck.errors import InputError
from ctcheck.measure.options import MAX_LIFETIME_MINUTES

if TYPE_CHECKING:
    from ctcheck.measure.machines import Machine

_EC2_OPTIONS = {
    "region": "--region",
    "subnet": "--subnet",
    "security_groups": "--security-group",
    "spot": "--spot",
    "lifetime": "--lifetime",
    "dry_run": "--dry-run",
}

region_option = click.option("--region", metavar="NAME", help="The AWS region.  [default: the AWS configuration's]")


def machine_options(command: Command) -> Command:
    return with_options(
        command,
        click.option(
            "--host", "hosts", multiple=True, metavar="USER@HOST", help="Measure there, over ssh. Repeatable."
        ),
        click.option(
            "--ec2", "types", multiple=True, metavar="TYPE", help="Measure on a new EC2 instance. Repeatable."
        ),
        region_option,
        click.option("--subnet", metavar="ID", help="Launch into this subnet, which must reach S3."),
        click.option(
            "--security-group", "security_groups", multiple=True, metavar="ID", help="Launch with this group."
        ),
        click.option("--spot", is_flag=True, help="Launch spot instances."),
        click.option(
            "--lifetime",
            type=Duration(MAX_LIFETIME_MINUTES),
            metavar="MINUTES",
            help="End each instance after this long, whatever happens.  [default: from the budgets]",
        ),
        click.option("--dry-run", is_flag=True, help="Show what --ec2 would launch, and ask AWS whether it may."),
    )


def chosen_machines(hosts: Sequence[str], types: Sequence[str], **ec2: Any) -> list["Machine"]:
    from ctcheck.measure.machines import Local

    machines: list[Machine] = []
    for name, option in _EC2_OPTIONS.items():
        if ec2[name] and not types:
            raise InputError(f"{option} is for --ec2. Add an instance type, as in --ec2 c7g.4xlarge, or leave it out.")
    if hosts and not ec2["dry_run"]:
        from ctcheck.remote.ssh import Ssh

        machines += map(Ssh, dict.fromkeys(hosts))
    if types:
        from ctcheck.remote.aws import Account
        from ctcheck.remote.ec2 import Ec2, Ec2Options

        account = Account(ec2.pop("region"))
        machines += (Ec2(name, account, Ec2Options(**ec2)) for name in dict.fromkeys(types))
    return machines or [Local()]


def run_on_machines(
    purpose: Purpose,
    parameters: dict[str, Any],
    measure: Callable[..., Sequence[Any]],
    render: Callable[[Sequence[Any]], str],
    format_name: str,
    output: Path | None,
) -> NoReturn:
    """`parameters` are those of `machine_options` and `target_options`."""
    where = take(parameters, "hosts", "types", *_EC2_OPTIONS)
    machines = chosen_machines(**where)
    architectures = sorted({machine.arch for machine in machines}) if where["hosts"] or where["types"] else None
    targets = select_targets(purpose, architectures, **parameters)

    def runnable(**arguments: Any) -> Sequence[Any]:
        results = measure(targets, **arguments)
        return (_without_unrunnable_kernels(results) if architectures and parameters["kernels"] else None) or results

    run_and_report(machines, runnable, render, format_name, output, where["dry_run"])


def run_and_report(
    machines: Sequence["Machine"],
    measure: Callable[..., Sequence[Any]],
    render: Callable[[Sequence[Any]], str],
    format_name: str,
    output: Path | None,
    dry_run: bool,
) -> NoReturn:
    """After Ctrl-C, finished results are written."""

    def work() -> Sequence[Any]:
        try:
            results = measure(machines=machines, progress=status_line())
        finally:
            progress("")
            for machine in machines:
                for warning in machine.warnings:
                    click.echo(f"ctcheck: {machine.name}: {warning}", err=True)
        if dry_run:
            _show_rehearsals(machines, format_name)
        return results

    results = reported(work, lambda results: emit(render(results), output))
    exit_with(result.verdict for result in results)


def _without_unrunnable_kernels(results: Sequence[Any]) -> list[Any]:
    """Only running a variant shows whether another machine has the AVX-512 that it needs."""
    from ctcheck.kernels.targets import needs_avx512

    refused = [each for each in results if needs_avx512(each.setup.label) and "SIGILL" in (each.reason or "")]
    progress("")
    for machine, label in dict.fromkeys((each.setup.machine, each.setup.label) for each in refused):
        click.echo(f"ctcheck: {machine}: left out {label}, which this CPU cannot run", err=True)
    return [each for each in results if not any(each is other for other in refused)]


def _show_rehearsals(machines: Sequence["Machine"], format_name: str) -> NoReturn:
    """On stdout, since the file that --output names may hold real results."""
    from ctcheck.remote.ec2 import Ec2
    from ctcheck.reports import ec2_text, json

    rehearsals = [machine.rehearsal for machine in machines if isinstance(machine, Ec2) and machine.rehearsal]
    emit(json.render("dry-run", launches=rehearsals) if format_name == "json" else ec2_text.dry_run(rehearsals), None)
    if refused := [each.instance_type for each in rehearsals if each.refusal]:
        raise InputError(f"AWS would refuse to launch {', '.join(refused)}.")
    exit_with(())
