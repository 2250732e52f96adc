"""The functions on text that a new process may call, against this machine's C library."""

import ctypes
from random import Random
from types import SimpleNamespace

import pytest

from ctcheck.execute.process import Host
from ctcheck.platform.process import FUNCTIONS

# `t` is a text, `b` a byte and `n` a count. The result is a sign, a number or a pointer.
SIGNATURES = {
    **{"strlen": "t number", "strnlen": "tn number", "strspn": "tt number", "strcspn": "tt number"},
    **{"strcmp": "tt sign", "strcasecmp": "tt sign", "strncmp": "ttn sign", "strncasecmp": "ttn sign"},
    **{"memcmp": "ttn sign", "memchr": "tbn pointer", "strchr": "tb pointer", "strrchr": "tb pointer"},
    **{"strstr": "tt pointer", "strpbrk": "tt pointer", "strcpy": "tt pointer", "stpcpy": "tt pointer"},
    **{"strcat": "tt pointer", "strncpy": "ttn pointer"},
}
BYTES = b"aAb\xe9\0"


@pytest.mark.parametrize("name", SIGNATURES)
def test_it_does_what_the_c_library_does(name):
    (kinds, result), random = SIGNATURES[name].split(), Random(name)
    real = getattr(ctypes.CDLL(None), name)
    real.restype = ctypes.c_int if result == "sign" else ctypes.c_size_t
    memory = SimpleNamespace(read=ctypes.string_at, allocate=lambda size: 0)
    memory.write = lambda to, content: ctypes.memmove(to, content, len(content))
    host = Host(SimpleNamespace(memory=memory, arch=SimpleNamespace(word_bytes=8)))
    for _ in range(200):
        texts = [bytes(random.choices(BYTES, k=random.randrange(6))) for _ in range(2)]
        others = {"b": random.choice(BYTES) + 256 * random.randrange(2), "n": random.randrange(8)}
        buffers, outcomes = [ctypes.create_string_buffer(16) for _ in texts], []
        arguments = [ctypes.addressof(buffers[at]) if kind == "t" else others[kind] for at, kind in enumerate(kinds)]
        for call in (
            lambda words: real(*map(ctypes.c_size_t, words)),
            lambda words: host.call(FUNCTIONS[name], words)[0],
        ):
            for buffer, text in zip(buffers, texts, strict=True):
                buffer.raw = text.ljust(16, b"\0")
            value = call(arguments)
            outcomes.append(((value > 0) - (value < 0) if result == "sign" else value, buffers[0].raw))
        assert outcomes[0] == outcomes[1], (texts, others)
