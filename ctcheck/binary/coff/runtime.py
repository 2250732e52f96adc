"""Two helpers that Microsoft's compiler calls by itself. They are linked into each file, and have no names there.

Neither can be followed: one reads the limit of the thread's stack, and the other fails into the system's crash report.
Each is known by the instructions with which it starts.
"""

import re
import struct

LONGEST = 48

# It compares its argument with the variable that the file names as its cookie, and then rotates it by 16.
_COOKIE_CHECK = re.compile(rb"\x48\x3b\x0d(....)\xf2?\x75.\x48\xc1\xc1\x10", re.S)
# It works out the new stack pointer from a size in rax or x15, and reads the stack's limit from the thread's block.
_PROBES = {
    "x86_64": bytes.fromhex("4883ec10 4c891424 4c895c2408 4d33db 4c8d542418 4c2bd0 4d0f42d3 654c8b1c2510000000"),
    "aarch64": struct.pack("<3I", 0xF9400A51, 0xEB2F73F0, 0x9A9033F0),
}


def runtime_function(arch: str, code: bytes, cookie: int) -> str:
    """The name of the helper that starts with this code, or else empty. `cookie` counts from the code."""
    check = _COOKIE_CHECK.match(code) if arch == "x86_64" else None
    if check and check.end(1) + int.from_bytes(check[1], "little", signed=True) == cookie:
        return "__security_check_cookie"
    return "__chkstk" if code.startswith(_PROBES[arch]) else ""
