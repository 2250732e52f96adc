"""The check of `--speculation`: the paths that a processor follows after it has mispredicted a branch.

Its classes change the meaning of the engine's own. Each such method is marked, so that mypy notices if it ceases to.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing_extensions import override as override
else:

    def override(method):
        return method
