"""What a call such as `free` may give up."""

from ctcheck.taint import tuning
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.linear import Linear, split_base
from ctcheck.taint.domains.regions import Allocation
from ctcheck.taint.domains.value_sets import listed
from ctcheck.taint.domains.values import Value, number


def blocks_behind(pointer: Value, constraints: Constraints) -> tuple[list[Allocation], bool]:
    """Those that it is known to lead to, and whether it may lead to any other buffer or block of the run.

    A pointer that the calls were given, and did not compute from an address, leads to none of them.
    """
    address, blocks, may_be_any = number(pointer, 64, constraints), [], False
    options = listed(address, constraints, tuning.MOST_OPTIONS) if isinstance(address, Linear) else [address]
    for option in (each for each in options if not isinstance(each, int)):
        root = split_base(option)[0] if isinstance(option, Linear) else None
        if root and isinstance(root.region, Allocation):
            blocks.append(root.region)
        else:
            may_be_any |= option.pointer and not (root and root.kind == "global")
    return blocks, may_be_any
