"""The variants and the kernels. Each kernel's contract stands here once, for the header, the checks and the docs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ctcheck.contract import parse
from ctcheck.contract.model import Buffer, Scalar
from ctcheck.errors import InputError, suggestion

ARCHITECTURES = ("x86_64", "aarch64")


@dataclass(frozen=True)
class Variant:
    """`features` are named as in /proc/cpuinfo.

    A variant with `words_from` takes its four-word field from that one. One with `lanes_from` takes from that one its
    routines in lanes, all but the ladder step. With `only_new_in`, it does nearly all of the other operations as they
    do, and is not picked for those.
    """

    arch: str
    name: str
    features: tuple[str, ...]
    summary: str
    words_from: str | None = None
    lanes_from: str | None = None
    only_new_in: tuple[str, ...] | None = None

    @property
    def label(self) -> str:
        return f"{self.arch} {self.name}"

    @property
    def word_variant(self) -> str:
        return self.words_from or self.name

    @property
    def made_of(self) -> tuple[str, ...]:
        """The variants whose generated routines it calls."""
        return tuple(dict.fromkeys((self.word_variant, self.lanes_from or self.name, self.name)))

    def owns(self, operation: str) -> bool:
        """Whether the operation is this variant's own code, and not borrowed."""
        return self.words_from is None or not operation.startswith(("field_", "edwards_"))

    def competes_in(self, operation: str) -> bool:
        """Whether it does the operation in a way of its own, which is worth timing and picking."""
        return self.owns(operation) and (self.only_new_in is None or operation in self.only_new_in)

    def symbol(self, operation: str) -> str:
        return f"ct25519_{operation}_{self.name if self.owns(operation) else self.word_variant}"


_IFMA = ("bmi2", "adx", "avx2", "avx512dq", "avx512vl", "avx512ifma")
# The first of an architecture runs on all its CPUs.
VARIANTS = (
    Variant("x86_64", "schoolbook", (), "mul and one carry chain"),
    Variant("x86_64", "adx", ("bmi2", "adx"), "mulx, with adcx and adox as two carry chains"),
    Variant(
        "x86_64",
        "avx2",
        ("bmi2", "adx", "avx2"),
        "four multiplications at once in the ladder and in batches; adx elsewhere",
        words_from="adx",
    ),
    Variant("x86_64", "ifma", _IFMA, "AVX-512's 52-bit multiplier, with the ladder on four lanes", words_from="adx"),
    Variant(
        "x86_64",
        "ifma8",
        _IFMA,
        "as ifma, with the ladder on eight lanes, and vpmullq in the ladders and in verification",
        words_from="adx",
        lanes_from="ifma",
        only_new_in=("x25519", "x25519_batch", "ed25519_verify"),
    ),
    Variant("aarch64", "karatsuba", (), "subtractive Karatsuba, with 32-bit umull where it pays"),
    Variant("aarch64", "schoolbook", (), "mul and umulh"),
    Variant(
        "aarch64",
        "hybrid",
        (),
        "NEON beside the scalar multiplier in one ladder; karatsuba elsewhere",
        words_from="karatsuba",
        only_new_in=("x25519", "x25519_batch"),
    ),
    Variant(
        "aarch64",
        "neon",
        (),
        "batches of two ladders in NEON beside two on words; schoolbook elsewhere",
        words_from="schoolbook",
        only_new_in=("x25519_batch",),
    ),
)


@dataclass(frozen=True)
class Default:
    """For CPUs that picks.json does not list: `variant`, but for the operations in `instead`."""

    variant: str
    instead: Mapping[str, str] = field(default_factory=dict)
    features: tuple[str, ...] = ()
    """What a CPU must have besides what the variants need."""


# A CPU gets the first that it can run. Each has the smallest worst case on the CPUs that are known.
DEFAULTS = {
    "x86_64": (
        # AMD's cores have a quick vpmullq. The wide ladder gains more on Zen 5 than it loses on Zen 4.
        Default("ifma", dict.fromkeys(("x25519", "x25519_batch", "ed25519_verify"), "ifma8"), features=("amd",)),
        Default("ifma"),
        # The AVX2 ladder gains on Zen 3 and 4, but loses on Intel's cores and on Zen 5.
        Default("avx2", {"x25519": "adx"}),
        Default("adx"),
        Default("schoolbook"),
    ),
    # DIT came with Armv8.4. The known cores since then multiply words quickly, and N1 and those before it do not.
    "aarch64": (Default("neon", features=("dit",)), Default("hybrid")),
}


def variants_of(arch: str) -> tuple[Variant, ...]:
    if arch not in ARCHITECTURES:
        raise InputError(f"there are no kernels for {arch}. They are built for {' and '.join(ARCHITECTURES)}.")
    return tuple(variant for variant in VARIANTS if variant.arch == arch)


def find_variant(arch: str, name: str) -> Variant:
    known = {variant.name: variant for variant in variants_of(arch)}
    if name not in known:
        raise InputError(f"{arch} has no variant {name}. It has {', '.join(known)}.{suggestion(name, known)}")
    return known[name]


@dataclass(frozen=True)
class Kernel:
    """`arguments` are those of its contract. One that `returns` nothing is `void`, and any other returns an `int`."""

    operation: str
    arguments: str
    summary: str
    returns: str | None = None
    c_types: Mapping[str, str] = field(default_factory=dict)
    """By name, what a buffer holds if that is not bytes."""

    @property
    def handles_secrets(self) -> bool:
        return "secret " in self.arguments

    @property
    def parameters(self) -> list[Buffer | Scalar]:
        return [each for each in parse(self.contract()).calls[0].arguments if isinstance(each, Buffer | Scalar)]

    def contract(self, symbol: str | None = None) -> str:
        return f"{symbol or f'ct25519_{self.operation}'}({self.arguments})"


INTERFACE = (
    Kernel(
        "x25519",
        "out shared[32], secret scalar[32], secret point[32]",
        "X25519 of RFC 7748.",
        "0 if the result is all zero, as it is for a point of low order, else 1",
    ),
    Kernel("x25519_base", "out public_key[32], secret scalar[32]", "X25519 of the base point."),
    Kernel(
        "x25519_batch",
        "out shared[32 * count], secret scalars[32 * count], secret points[32 * count], public count",
        "X25519 on `count` consecutive 32-byte values. A zero result does not spoil the others.",
        "0 if any result is all zero, else 1",
    ),
    Kernel(
        "ed25519_keypair",
        "out public_key[32], out private_key[64], secret seed[32]",
        "An Ed25519 key pair of RFC 8032. The private key is the seed followed by the public key.",
    ),
    Kernel(
        "ed25519_sign",
        "out signature[64], secret message[length], public length, secret private_key[64]",
        "An Ed25519 signature. The private key must come whole from ct25519_ed25519_keypair.",
    ),
    Kernel(
        "ed25519_verify",
        "public message[length], public length, public signature[64], public public_key[32]",
        "Checks a signature in variable time: no cofactor, S below the group order, canonical points.",
        "1 if the signature is valid, else 0",
    ),
    Kernel(
        "ed25519_verify_batch",
        "out results[count], public messages[16 * count], public signatures[64 * count], "
        "public public_keys[32 * count], public count",
        "Checks `count` signatures. Each result is what ct25519_ed25519_verify gives for that one.",
        "1 if all are valid, else 0",
        {"messages": "ct25519_message"},
    ),
)

_UNARY, _BINARY = "out z[32], secret x[32]", "out z[32], secret x[32], secret y[32]"
FIELD = (
    Kernel("field_add", _BINARY, "z = x + y (mod p)"),
    Kernel("field_sub", _BINARY, "z = x - y (mod p)"),
    Kernel("field_mul", _BINARY, "z = x y (mod p), and z <= 2^255 + 2^198"),
    Kernel("field_sqr", _UNARY, "z = x^2 (mod p), and z <= 2^255 + 2^198"),
    Kernel("field_mul_small_add", _BINARY, "z = 121665 x + y (mod p)"),
    Kernel("field_canonical", _UNARY, "z = x mod p"),
)

SHARED = (
    Kernel("field_invert", _UNARY, "z x = 1 (mod p) for 0 < x < p"),
    Kernel("scalar_reduce", "out z[32], secret x[64]", "z = x mod l"),
    Kernel("scalar_mul_add", f"{_BINARY}, secret addend[32]", "z = (x y + addend) mod l"),
)

KERNELS = {kernel.operation: kernel for kernel in (*INTERFACE, *FIELD, *SHARED)}
OPERATIONS = ("field_mul", "field_sqr", *(kernel.operation for kernel in INTERFACE))
"""What a variant is picked for."""
