"""The keys of a model file and their types. docs/uarch.md and docs/calibration.md describe them."""

from typing import Any, get_args

from ctcheck.errors import suggestion
from ctcheck.uarch_models.costs import Choice

# A list or a table holds the type inside it, and a table with the key "" takes any key. A tuple holds the choices, and
# `float` is a number of cycles.
_CORRECTIONS = [{"match": str, "replace": [str], "source": str}]
_SCHEDULER = {"entries": range(1, 4096), "choice": get_args(Choice), "ports": {"": [range(32)]}}
CORE = {
    **dict.fromkeys(("load", "indexed_load", "vector_load", "forwarding", "stack_forwarding"), float),
    **dict.fromkeys(("operand_forwarding", "vector_forwarding", "failed_forwarding", "taken_branch"), float),
    "cached_instructions": range(1, 1 << 20),
    **dict.fromkeys(("cached_cycles", "decode_cycles", "byte_cycles"), float),
    "in_flight": dict.fromkeys(("instructions", "results", "vector_results", "stores"), range(1, 4096)),
    "schedulers": {"general": _SCHEDULER, "vector": _SCHEDULER},
}
MODEL = {
    **dict.fromkeys(("title", "like", "arch", "llvm_cpu", "instance", "evidence", "preamble"), str),
    "dispatch_width": int,
    **{key: [str] for key in ("aliases", "lacks", "extensions", "flags", "extra_registers")},
    "match": {"vendor": str, "family": int, "models": [int], "implementer": int, "parts": [int]},
    "ports": {"": str},
    "forwarding": {"general": str, "vector": str},
    "corrections": _CORRECTIONS,
    "spellings": _CORRECTIONS,
    "core": CORE,
    "forms": {
        "": {"latency": float, "slots": range(10_000), "uses": {"": float}, "first_input": float, "last_output": float}
    },
}
_MOST_CYCLES = 10_000
_TYPE_NAMES = {str: "a string", int: "a whole number", list: "a list", dict: "a table"}


def check(name: str, value: Any, schema: Any) -> None:
    """Raises ValueError."""
    if schema is float:
        if type(value) not in (int, float) or not 0 <= value <= _MOST_CYCLES:
            raise ValueError(f"`{name}` must be a number of cycles from 0 to {_MOST_CYCLES:,}.")
    elif isinstance(schema, range):
        if type(value) is not int or value not in schema:
            raise ValueError(f"`{name}` must be a whole number from {schema[0]} to {schema[-1]:,}.")
    elif isinstance(schema, tuple):
        if value not in schema:
            raise ValueError(f"`{name}` must be one of {', '.join(schema)}.")
    elif type(value) is not (wanted := schema if isinstance(schema, type) else type(schema)):
        raise ValueError(f"`{name}` must be {_TYPE_NAMES[wanted]}.")
    elif isinstance(value, list):
        for item in value:
            check(f"{name}[]", item, schema[0])
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in schema and "" not in schema:
                raise ValueError(f"unknown key `{key}`.{suggestion(key, schema)}")
            check(key, item, schema.get(key) or schema[""])


def require_all(name: str, value: Any, schema: Any) -> None:
    """For a table that has passed `check`, and whose keys have no defaults."""
    if isinstance(schema, dict) and "" not in schema:
        for key, inner in schema.items():
            if key not in value:
                raise ValueError(f"`{name}` has no `{key}`. Run `ctcheck uarch calibrate` again.")
            require_all(key, value[key], inner)
