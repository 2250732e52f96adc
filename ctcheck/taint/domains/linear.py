"""Linear expressions, or forms: sums of multiples of atoms, modulo 2**64.

An atom stands for one number along a path: an argument, the address of a buffer, the count of a loop, or a function of
another form. It has the same value in two calls that agree on everything public, unless it is marked as secret. Equal
forms are one object, so `is` on two forms does mean that their values are equal. Each is kept by its newest atom, so
none outlives its run.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Any

from ctcheck.isa.operations import mask
from ctcheck.taint import tuning
from ctcheck.taint.domains.bits import Bits, Plain, anything, bits, is_pointer, masks
from ctcheck.taint.domains.intervals import HALF, MODULUS, Interval

Region = Any  # the class in `regions.py`, which is built on this module
WORD = MODULUS - 1
_PAGE_BITS, _VECTOR_BITS = 12, 6
_ROOTS = ("base", "choice", "global")


class Atom:
    """`kind` and `args` say what it stands for:

    | Kind | Arguments | Value |
    |---|---|---|
    | `number` | | Anything within `bounds` and `known`; one of `options`, if there are any |
    | `base` | | The address of `region`, or of a group of sections |
    | `choice` | | One of `options`, which are addresses |
    | `global` | address | The word that writable data holds there on entry |
    | `low` | form, width | The form modulo `2**width` |
    | `high` | form, count | The form shifted right |
    | `quotient`, `remainder` | form, divisor | Of the form, as an unsigned number |
    | `scaled` | form, factor, count | Their whole product, shifted right |
    | `masked` | form, mask | Those bits of the form |
    | `less`, `less_signed`, `equal`, `overflow` | width, a, b | 1 if that holds, else 0. `overflow` is of `a - b` |
    | `and`, `xor` | a, b | Of two forms that are 0 or 1 |
    | `side` | | Which of two paths, since joined, was taken. `guards` has the constraints that only each of them had |

    An atom that was made where paths joined has a `gate`: a side, and its value on either. Where a later branch shows
    the side, the atom is that value again. `gates` counts how deep they nest.

    An address that `is_narrow` has 32 bits. A form that counts from one stands for its own value modulo 2**32. That is
    all that such a machine reads of a register, and it keeps a pointer linear although each sum may wrap.
    """

    __slots__ = (
        *("args", "at", "bounds", "depth", "extent", "form", "forms", "functions", "gate", "gates", "guards"),
        *("is_index", "is_narrow", "keys", "kind", "known", "options", "region", "serial", "sums"),
    )

    def __init__(self, kind: str, known: Plain, bounds: Interval, args: tuple[Any, ...]) -> None:
        self.serial = next(_serials)
        self.kind = kind
        self.known = known
        self.bounds = bounds
        self.args = args
        self.region: Region = None
        self.at = 0
        self.depth, self.gates = 1, 0
        for arg in args:
            if type(arg) is Linear:
                self.depth, self.gates = max(self.depth, arg.depth + 1), max(self.gates, arg.gates)
        self.gate: tuple[Linear, Number, Number] | None = None
        self.guards: tuple[Guards, ...] = ()
        self.is_narrow = False
        self.extent: Number = 0  # of the buffer that starts here, which overlaps no other
        self.options: tuple[Number, ...] = ()
        self.keys: list[Linear] = []  # forms with other atoms that some constraint is about
        self.is_index = False  # a hint: an address, a size or the end of a loop has depended on it
        self.form = _first_form(((self, 1),))
        self.forms = {self.form.terms: self.form}  # those with no constant, in which it is the newest
        self.sums: dict[tuple[Linear | None, Linear, int], Number] = {}  # the same for the operands of `add`
        self.functions: dict[tuple[Any, ...], Atom] = {}  # the same for the atoms that are derived from forms

    def __repr__(self) -> str:
        return f"{self.kind}{self.serial}{self.args or ''}"


Terms = tuple[tuple[Atom, int], ...]
Guards = list[tuple["Linear", Interval]]


class Linear:
    """`region` and `at` are a memo: they are set once it is known to be one exact place in memory on every path."""

    __slots__ = (
        "_alignment",
        "_atoms",
        "_core",
        "_split",
        "at",
        "constant",
        "depth",
        "gates",
        "pointer",
        "region",
        "secret",
        "shifts",
        "terms",
    )

    def __init__(
        self, terms: Terms, constant: int, secret: bool, pointer: bool, depth: int, gates: int, shifts: "Shifts"
    ) -> None:
        self.terms = terms
        self.constant = constant
        self.secret = secret
        self.pointer = pointer
        self.depth = depth
        self.gates = gates
        self.shifts = shifts
        shifts[constant] = self
        self.region: Region = terms[0][0].region if len(terms) == 1 and terms[0][1] == 1 else None
        self.at = terms[0][0].at + constant if self.region else 0
        self._alignment: tuple[int, int] | None = None
        self._split: tuple[Atom | None, Number] | None = None
        self._atoms: tuple[Atom, ...] | None = None
        self._core: tuple[Linear, int] | None = None

    def __repr__(self) -> str:
        return " + ".join([*(f"{factor}*{atom}" for atom, factor in self.terms), hex(self.constant)])

    @property
    def core(self) -> "tuple[Linear, int]":
        """The simplest form and the factor such that this is `factor * form + constant`."""
        if self._core is None:
            if self.constant:
                self._core = self.shifts[0].core
            elif self.terms[0][1] == 1:
                self._core = self, 1
            else:
                factor = math.gcd(*[factor for _, factor in self.terms]) * (1 if self.terms[0][1] > 0 else -1)
                self._core = _shared(tuple([(atom, own // factor) for atom, own in self.terms]), 0), factor
        return self._core

    @property
    def alignment(self) -> tuple[int, int]:
        """How many low bits are known, and what they are."""
        if self._alignment is None and self.constant:
            count, value = self.shifts[0].alignment
            self._alignment = count, value + self.constant & (1 << count) - 1
        elif self._alignment is None:
            self._alignment = _known_low_bits(self)
            for atom, factor in self.terms:
                if atom.kind == "low":  # as in n - n % 64
                    width = min(64, atom.args[1] + trailing_zeros(factor))
                    if width <= self._alignment[0]:
                        continue
                    inner = reduced(self, width)
                    count, value = (width, inner) if isinstance(inner, int) else _known_low_bits(inner)
                    if min(count, width) > self._alignment[0]:
                        self._alignment = min(count, width), value & mask(min(count, width))
        return self._alignment


Number = int | Linear
Shifts = dict[int, Linear]  # the forms that have the same terms, by their constants

_serials = itertools.count()  # only their order counts


def next_serial() -> int:
    """Every atom made from now on has a greater one."""
    return next(_serials)


def _shared(terms: Terms, constant: int) -> Linear:
    forms = terms[-1][0].forms
    first = forms.get(terms) or forms.setdefault(terms, _first_form(terms))
    return _shifted(first, constant) if constant else first


def _shifted(form: Linear, constant: int) -> Linear:
    shifts = form.shifts
    first = shifts[0]
    return shifts.get(constant) or Linear(
        first.terms, constant, first.secret, first.pointer, first.depth, first.gates, shifts
    )


def _first_form(terms: Terms) -> Linear:
    secret = pointer = False
    depth = gates = 0
    for atom, _ in terms:
        if type(known := atom.known) is Bits:
            secret, pointer = secret or known.secret != 0, pointer or known.pointer
        depth, gates = (atom.depth if atom.depth > depth else depth), (atom.gates if atom.gates > gates else gates)
    return Linear(terms, 0, secret, pointer, depth, gates, {})


def trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1 if value & WORD else 64


def _known_low_bits(form: Linear) -> tuple[int, int]:
    count, value = 64, form.constant
    for atom, factor in form.terms:
        ones, unknown, _ = masks(atom.known)
        count, value = min(count, trailing_zeros(unknown * factor)), value + ones * factor
    return count, value & mask(count)


def fresh(
    known: Plain, bounds: Interval | None = None, kind: str = "number", options: Iterable[Number] = (), *args: int
) -> Linear:
    """A new name for a value of which only this is known."""
    ones, unknown, _ = masks(known)
    atom = Atom(kind, known, bounds or (ones, ones | unknown), args)
    atom.options = tuple(options)
    atom.is_narrow = kind == "choice" and any(map(is_narrow, atom.options))
    return atom.form


def side(guards: tuple[Guards, Guards]) -> Linear:
    atom = Atom("side", anything(1), (0, 1), ())
    atom.guards = guards
    atom.gates = atom.form.gates = max((form.gates for each in guards for form, _ in each), default=0)
    return atom.form


def gate(name: Linear, chooser: Linear, first: Number, second: Number) -> None:
    """Say of an atom that has not been used yet that it is `first` where `chooser` is 0, and `second` where it is 1."""
    gates = 1 + max(each.gates for each in (chooser, first, second) if isinstance(each, Linear))
    if gates <= tuning.MOST_GATES:
        atom = name.terms[0][0]
        atom.gate, atom.gates, name.gates = (chooser, first, second), gates, gates


def base(
    region: Region, alignment: int, residue: int, bounds: Interval, offset: int = 0, narrow: bool = False
) -> Linear:
    """The address that lies `offset` bytes into a region."""
    atom = Atom("base", bits(residue, WORD & -alignment, 0, True), bounds, ())
    atom.is_narrow = narrow
    if region:
        atom.region = atom.form.region = region
        atom.at = atom.form.at = region.origin + offset
    return atom.form


def derived(kind: str, known: Plain, *args: Any) -> Linear:
    """The one atom that stands for this function of `args`."""
    functions = next(arg for arg in args if isinstance(arg, Linear)).terms[-1][0].functions
    found = functions.get((kind, *args))
    if found is None:
        ones, unknown, _ = masks(known)
        found = functions[kind, *args] = Atom(kind, known, (ones, ones | unknown), args)
    return found.form


def lone_atom(value: object) -> Atom | None:
    return value.terms[0][0] if isinstance(value, Linear) and value.terms[0][0].form is value else None


def plus(value: Number, constant: int) -> Number:
    if isinstance(value, int):
        return value + constant & WORD
    total = (value.constant + constant + HALF & WORD) - HALF
    return value.shifts.get(total) or _shifted(value, total)


def add(a: Number, b: Number, factor: int = 1) -> Number:
    """`a + factor * b`."""
    if isinstance(b, int):
        return plus(a, factor * b)
    if isinstance(a, int) and factor == 1:
        return plus(b, a)
    newest, second = b.terms[-1][0], b.shifts[0]
    if isinstance(a, int):
        first, constant = None, a + factor * b.constant
    else:
        first, constant = a.shifts[0], a.constant + factor * b.constant
        newest = newest if newest.serial > a.terms[-1][0].serial else a.terms[-1][0]
    total = newest.sums.get((first, second, factor))
    if total is None:
        factors = dict(first.terms) if first else {}
        for atom, own in b.terms:
            factors[atom] = factors.get(atom, 0) + factor * own
        total = newest.sums[first, second, factor] = _total(factors, 0)
    return plus(total, constant) if constant else total


def subtract(a: Number, b: Number) -> Number:
    return 0 if a is b else add(a, b, -1)


def from_terms(terms: Iterable[tuple[Atom, int]], constant: int = 0) -> Number:
    return _total(dict(terms), constant)


def _total(factors: dict[Atom, int], constant: int) -> Number:
    terms = []
    for atom, factor in factors.items():
        factor = (factor + HALF & WORD) - HALF
        if not factor:
            continue
        if atom.kind == "high" and trailing_zeros(factor) >= atom.args[1]:  # (n >> 6) * 64 is n - n % 64
            whole, count = atom.args
            others = _total({other: own for other, own in factors.items() if other is not atom}, constant)
            return add(others, subtract(whole, low_bits(whole, count)), factor >> count)
        if atom.kind == "high" and not factor & 1 and (finer := _finer_shift(atom, factor, factors)):
            gap = atom.args[1] - finer.args[1]  # beside n >> 4, (n >> 6) * 4 is (n >> 4) - (n >> 4) % 4
            others = _total({other: own for other, own in factors.items() if other is not atom}, constant)
            return add(others, subtract(finer.form, low_bits(finer.form, gap)), factor >> gap)
        if atom.kind == "quotient" and not factor % atom.args[1]:  # n / 15 * 15 is n - n % 15
            whole, divisor = atom.args
            others = _total({other: own for other, own in factors.items() if other is not atom}, constant)
            return add(others, subtract(whole, remainder(whole, divisor)), factor // divisor)
        terms.append((atom, factor))
    if not terms:
        return constant & WORD
    if len(terms) > 1:
        terms.sort(key=_serial_of)
    return _shared(tuple(terms), (constant + HALF & WORD) - HALF)


def _finer_shift(high: Atom, factor: int, factors: dict[Atom, int]) -> Atom | None:
    whole, count = high.args
    shifts = (atom for atom, own in factors.items() if own and atom.kind == "high" and atom.args[0] is whole)
    return next((atom for atom in shifts if count - trailing_zeros(factor) <= atom.args[1] < count), None)


def _serial_of(term: tuple[Atom, int]) -> int:
    return term[0].serial


def _kept_bits(atom: Atom) -> int:
    """How many low bits it shares with the form that it is a remainder of."""
    return int(atom.args[1]) if atom.kind == "low" else trailing_zeros(atom.args[1])


def reduced(form: Linear, width: int) -> Number:
    """The simplest form that agrees with this one in its low `width` bits."""
    if len(form.terms) == 1 and form.terms[0][1] == 1 and not form.terms[0][0].args:
        return _shifted(form, (form.constant + (1 << width - 1) & (1 << width) - 1) - (1 << width - 1))
    factors: dict[Atom, int] = {}
    constant, half, pending = form.constant, 1 << width - 1, list(form.terms)
    while pending:
        atom, factor = pending.pop()
        if atom.kind in ("low", "remainder") and _kept_bits(atom) + trailing_zeros(factor) >= width:
            constant += factor * atom.args[0].constant
            pending += [(inner, factor * own) for inner, own in atom.args[0].terms]
        else:
            factors[atom] = factors.get(atom, 0) + factor
    terms = [(atom, half - (half - factor) % (2 * half)) for atom, factor in factors.items() if factor % (2 * half)]
    if not terms:
        return constant & mask(width)
    if any(atom.kind == "quotient" and not factor % atom.args[1] for atom, factor in terms):
        simpler = from_terms(terms, constant)
        return simpler & mask(width) if isinstance(simpler, int) else reduced(simpler, width)
    terms.sort(key=_serial_of)
    return _shared(tuple(terms), (constant + half) % (2 * half) - half)


def low_bits(value: Number, width: int) -> Number:
    """`value` modulo `2**width`, by what holds on every path."""
    inner = reduced(value, width) if isinstance(value, Linear) and width else 0 if not width else value
    if isinstance(inner, int):
        return inner & mask(width)
    count, residue = inner.alignment
    if count >= width:
        return residue & mask(width)
    known = bits(0, mask(width) & ~mask(count), -inner.secret, inner.pointer and not _is_alignment(inner, width))
    return plus(derived("low", known, plus(inner, -residue), width), residue)


def _is_alignment(form: Linear, width: int) -> bool:
    """Whether so few low bits of an address, or of the distance between two, cannot lead from one to another."""
    kinds = [atom.kind for atom, _ in form.terms if atom.form.pointer]
    return "high" not in kinds and width <= (_PAGE_BITS if len(kinds) == 1 and kinds[0] in _ROOTS else _VECTOR_BITS)


def high_bits(form: Linear, count: int) -> Linear:
    atom = lone_atom(form)
    width = atom.bounds[1].bit_length() if atom and 0 <= atom.bounds[0] <= atom.bounds[1] <= WORD else 64
    return derived("high", anything(max(width - count, 1), form.secret, form.pointer), form, count)


def block_size(form: Linear) -> int:
    """A count of blocks, such as `n >> 4`, is written without its shift once it is multiplied by this."""
    shifts = [atom.args[1] - trailing_zeros(factor) for atom, factor in form.terms if atom.kind == "high"]
    return 1 << max([0, *shifts])


def quotient(form: Linear, divisor: int) -> Linear:
    """Of a public number, by one that is at least 2."""
    return derived("quotient", anything((WORD // divisor).bit_length()), form, divisor)


def remainder(form: Linear, divisor: int) -> Linear:
    return derived("remainder", anything((divisor - 1).bit_length()), form, divisor)


def condition(kind: str, *args: Any) -> Linear:
    return derived(kind, anything(1, any(isinstance(arg, Linear) and arg.secret for arg in args)), *args)


def negated(truth: Number) -> Number:
    return subtract(1, truth)


def is_truth(value: object) -> bool:
    """Whether it is a public bit."""
    return is_bit(value) and not (isinstance(value, Linear) and value.secret)


def is_bit(value: object) -> bool:
    """Whether it is 0 or 1 by its very shape."""
    if not isinstance(value, Linear):
        return value == 0 or value == 1
    (atom, factor), *others = value.terms
    return not others and atom.bounds == (0, 1) and (factor, value.constant) in ((1, 0), (-1, 1))


def substituted(value: Number, atom: Atom, replacement: Number) -> Number:
    if isinstance(value, int):
        return value
    total: Number = value.constant & WORD
    for own, factor in value.terms:
        part = replacement if own is atom else own.form
        if own is not atom and own.kind in ("low", "high"):
            inner, count = substituted(own.args[0], atom, replacement), own.args[1]
            if own.kind == "low":
                part = low_bits(inner, count)
            else:
                part = inner >> count if isinstance(inner, int) else high_bits(inner, count)
        total = add(total, part, factor)
    return total


def atoms_in(value: Number) -> tuple[Atom, ...]:
    """Its atoms, and then those that they are functions of."""
    if isinstance(value, int):
        return ()
    first = value.shifts[0]
    if first._atoms is None:
        inner = (arg for atom, _ in value.terms for arg in atom.args if isinstance(arg, Linear))
        first._atoms = (*[atom for atom, _ in value.terms], *[atom for arg in inner for atom in atoms_in(arg)])
    return first._atoms


def is_from_globals(form: Linear) -> bool:
    """Whether it depends only on numbers that writable data holds on entry, as a test of a library's flags does."""
    return not form.pointer and all(atom.args for atom in atoms_in(form))


def structure(value: object) -> object:
    """Of a form that `is_from_globals`: a key that stands for the same number in every run."""
    if not isinstance(value, Linear):
        return value
    return value.constant, frozenset((atom.kind, *map(structure, atom.args), factor) for atom, factor in value.terms)


def split_base(value: Number) -> tuple[Atom | None, Number]:
    """The one address that the value is an offset from, if there is just one, and that offset."""
    if isinstance(value, int) or not value.pointer:
        return None, value
    if value._split is None:
        found = [term for term in value.terms if term[0].kind == "base" or _is_wide_pointer(term[0])]
        if len(found) != 1 or found[0][1] != 1 or found[0][0].kind not in _ROOTS:
            value._split = None, value
        else:
            others = tuple([term for term in value.terms if term is not found[0]])
            value._split = found[0][0], _shared(others, value.constant) if others else value.constant & WORD
    return value._split


def is_narrow(value: object) -> bool:
    """Whether it is an offset from a 32-bit address."""
    root = split_base(value)[0] if isinstance(value, Linear) and value.pointer else None
    return root is not None and root.is_narrow


def as_narrow(value: Number) -> Linear | None:
    """The simplest form with the same low 32 bits, if that is an offset from a 32-bit address."""
    simple = reduced(value, 32) if isinstance(value, Linear) and value.pointer else None
    return simple if isinstance(simple, Linear) and is_narrow(simple) else None


def _is_wide_pointer(atom: Atom) -> bool:
    """Whether it comes from an address and is large enough to be one."""
    return is_pointer(atom.known) and (atom.kind in _ROOTS or atom.bounds[1] - atom.bounds[0] >> 32 != 0)
