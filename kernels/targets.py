"""The bundled kernels as targets for each check."""

import re
from pathlib import Path
from typing import Literal

from ctcheck import toolchain
from ctcheck.contract import parse
from ctcheck.kernels.catalog import (
    ARCHITECTURES,
    FIELD,
    INTERFACE,
    KERNELS,
    OPERATIONS,
    SHARED,
    VARIANTS,
    Kernel,
    Variant,
    variants_of,
)
from ctcheck.kernels.library import STATIC, built
from ctcheck.target import Settings, Target

Purpose = Literal["verify", "prove", "leakage", "speed"]

# Where a check needs one particular call.
_LENGTHS = {"length": 64, "count": 16}
# Verification must be given valid signatures, or it stops early. These are the first two examples of RFC 8032.
_SIGNATURES = (
    "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155"
    "5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b",
    "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da"
    "085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00",
)
_KEYS = (
    "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
    "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c",
)
_VALID_CALLS = {
    "ed25519_verify": f"public message[1] = hex:72, 1, public signature[64] = hex:{_SIGNATURES[1]}, "
    f"public public_key[32] = hex:{_KEYS[1]}",
    # The first message is empty, so a batch of it holds no pointers.
    "ed25519_verify_batch": f"out results[8], public messages[128] = hex:{'00' * 128}, "
    f"public signatures[512] = hex:{_SIGNATURES[0] * 8}, public public_keys[256] = hex:{_KEYS[0] * 8}, 8",
}


def kernel_targets(purpose: Purpose, arch: str | None = None) -> list[Target]:
    """Without `arch`, the proofs cover both architectures, and measurements the variants that this CPU runs."""
    if purpose == "prove":
        from ctcheck.kernels.claims import prove_targets
        from ctcheck.kernels.whole_claims import whole_targets

        return [target for target in (*whole_targets(), *prove_targets()) if target.label.startswith(arch or "")]
    if purpose == "verify":
        return [target for name in ([arch] if arch else ARCHITECTURES) for target in _secret_handling(name)]
    if purpose == "leakage":
        operations = [kernel.operation for kernel in INTERFACE if kernel.handles_secrets]
    else:
        operations = list(OPERATIONS)
    variants = variants_of(arch) if arch else host_variants()
    return [operation_target(v, operation) for operation in operations for v in variants if v.competes_in(operation)]


def operation_target(variant: Variant, operation: str) -> Target:
    """One call with fixed lengths, which takes the operation's full path."""
    symbol = variant.symbol(operation)
    if operation in _VALID_CALLS:
        text = f"{symbol}({_VALID_CALLS[operation]}) -> 1"
    else:
        text = KERNELS[operation].contract(symbol)
        for name, length in _LENGTHS.items():
            text = re.sub(rf"(public )?\b{name}\b", str(length), text)
    return Target((built(variant.arch) / STATIC,), parse(text), variant.label)


def host_variants() -> list[Variant]:
    variants = variants_of(toolchain.host_arch())
    features = set(Path("/proc/cpuinfo").read_text().split())
    return [variant for variant in variants if features.issuperset(variant.features)]


def needs_avx512(label: str) -> bool:
    """Whether a target with this label is of a variant that many CPUs cannot run, and nor can valgrind."""
    return any(variant.label == label and "avx512ifma" in variant.features for variant in VARIANTS)


def _secret_handling(arch: str) -> list[Target]:
    """Every length is covered, under the policy that allows only data-independent-time instructions.

    The public functions wipe what the routines inside them leave behind. Their wrong paths are followed through the
    dispatch, which covers those of every variant.
    """
    interface = [kernel for kernel in INTERFACE if kernel.handles_secrets]
    contracts = [
        *(
            (variant.label, kernel, variant.symbol(kernel.operation))
            for variant in variants_of(arch)
            for kernel in (*interface, *FIELD)
            if variant.owns(kernel.operation)
        ),
        *((f"{arch} shared", kernel, None) for kernel in SHARED),
        *((f"{arch} dispatch", kernel, None) for kernel in interface),
    ]
    binaries = (built(arch) / STATIC,)

    def settings(label: str, kernel: Kernel) -> Settings:
        is_public = kernel in interface
        return Settings(policy="dit", wiped=is_public, speculation=not is_public or label.endswith("dispatch"))

    return [
        Target(binaries, parse(kernel.contract(symbol)), label, settings=settings(label, kernel))
        for label, kernel, symbol in contracts
    ]
