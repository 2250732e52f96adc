"""What the user can set about a measurement."""

from collections.abc import Mapping
from dataclasses import dataclass, field

DEFAULT_PUBLIC_VALUE = 64
FIXED_CLASSES = ("zeros", "ones", "low-weight", "equal", "typical")
SPEED_SECONDS = 1.0
DUDECT_SECONDS, DUDECT_MEASUREMENTS = 5.0, 1_000_000
MAX_MEASUREMENTS = 200_000_000
MAX_SECONDS = 86_400.0
MAX_LIFETIME_MINUTES = 24 * 60


@dataclass(frozen=True)
class Options:
    """Budgets are for each function, and each check has its own defaults for those left unset.

    `public` gives each public argument a value, or several to try in turn.
    `patience` is how many seconds one call may take.
    """

    seconds: float | None = None
    measurements: int | None = None
    seed: int = 0
    cpu: int | None = None
    public: Mapping[str, int | tuple[int, ...]] = field(default_factory=dict)
    classes: tuple[str, ...] = FIXED_CLASSES
    patience: int = 10

    def values_of(self, name: str) -> tuple[int, ...]:
        values = self.public.get(name, ())
        return (values,) if isinstance(values, int) else values


DEFAULTS = Options()
