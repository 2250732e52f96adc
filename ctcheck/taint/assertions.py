"""Tells assertions from other branches."""

from ctcheck.taint.log import LEFT, Log


def assertions_in(log: Log) -> set[int]:
    """The branches of which one side only aborts."""
    following, preceding = log.following(), dict[int, list[int]]()
    for origin, target in log.edges:
        preceding.setdefault(target, []).append(origin)

    def leading_to(ends: set[int]) -> set[int]:
        seen, pending = set(ends), list(ends)
        while pending:
            found = set(preceding.get(pending.pop(), ())) - seen
            seen |= found
            pending += found
        return seen

    other_ends = {node for node in preceding if node not in following and node not in log.aborts}
    aborting = leading_to(log.aborts) - leading_to(other_ends | {LEFT})
    blocks = (block for block in log.blocks | log.set_up if block.instructions)
    return {
        block.instructions[-1].address for block in blocks if not aborting.isdisjoint(following.get(block.start, ()))
    }
