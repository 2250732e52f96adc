"""The picked variants beside s2n-bignum's fastest routines and beside AWS-LC, in predicted cycles.

python -m benchmarks.kernels_estimates
"""

import json
from collections.abc import Iterator

from benchmarks import peers
from benchmarks.uarch_accuracy import predicted, s2n
from ctcheck import toolchain
from ctcheck.contract import parse
from ctcheck.kernels.catalog import find_variant
from ctcheck.kernels.targets import operation_target
from ctcheck.reports.plain import table
from ctcheck.target import Target
from ctcheck.uarch_models.mca import Mca
from ctcheck.uarch_models.model import Model, load
from ctcheck.uarch_models.saved_picks import PICKS_FILE

CPUS = ("icelake", "zen4", "zen5", "neoverse-n1", "neoverse-v1")
# Neither rival has batches, so one call stands for each in ours.
BATCHES = {"x25519_batch": ("x25519", 16), "ed25519_verify_batch": ("ed25519_verify", 8)}
S2N_BIGNUM = {
    "x25519": "curve25519_x25519{}(out r[32], secret k[32], secret u[32])",
    "x25519_base": "curve25519_x25519base{}(out r[32], secret k[32])",
}
# These take the same arguments as ours.
AWS_LC = {
    "ed25519_keypair": "ED25519_keypair_from_seed",
    "ed25519_sign": "ED25519_sign",
    "ed25519_verify": "ED25519_verify",
}


def rivals(model: Model, operation: str) -> Iterator[Target]:
    if operation in S2N_BIGNUM:
        yield from (s2n(model.arch, S2N_BIGNUM[operation].format(kind)) for kind in ("", "_alt"))
    elif model.arch == toolchain.host_arch() == "x86_64":  # AWS-LC is built for this host only
        ours = operation_target(find_variant(model.arch, "schoolbook"), operation).contract
        call = ours.text.replace(ours.function, peers.AWS_LC_PREFIX + AWS_LC[operation])
        yield Target((peers.aws_lc(),), parse(f"{peers.AWS_LC_PREFIX}OPENSSL_cpuid_setup(); {call}"))


def main() -> None:
    mca, picks = Mca.find(), {cpu["cpu"]: cpu["picks"] for cpu in json.loads(PICKS_FILE.read_text())["cpus"]}
    rows = [["CPU", "operation", "variant", "ct25519", "rival", "speed against the rival"]]
    for model in map(load, CPUS):
        for operation in (*S2N_BIGNUM, *AWS_LC, *BATCHES):
            single, count = BATCHES.get(operation, (operation, 1))
            if theirs := min((predicted(target, model, mca) for target in rivals(model, single)), default=None):
                variant = find_variant(model.arch, picks[model.name][operation])
                ours = predicted(operation_target(variant, operation), model, mca) / count
                figures = f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.2f}"
                rows.append([model.name, operation, variant.name, *figures])
    print(table(rows, text_columns=3), end="")


if __name__ == "__main__":
    main()
