"""A recorded call of a decision or a side effect, as its span holds it."""

import json
from collections.abc import Mapping
from typing import Any

from whyspan.contract import names
from whyspan.contract.encoded import MAX_DEPTH
from whyspan.contract.errors import WhyspanError


def is_decision(attributes: Mapping[str, Any]) -> bool:
    """An SDK's limit may have dropped the first attributes or the last, so any of them will do."""
    signs = (names.DECISION_PURE, names.FUNCTION_NAME, names.FUNCTION_RESULT)
    return names.EFFECT_COMPENSATION not in attributes and any(sign in attributes for sign in signs)


def read_function(attributes: Mapping[str, Any]) -> str:
    if not isinstance(name := attributes.get(names.FUNCTION_NAME), str):
        raise WhyspanError("the name of its function is absent; an attribute limit may have dropped it")
    return name


def read_ports(attributes: Mapping[str, Any], key: str = names.FUNCTION_PORTS) -> dict[str, Any]:
    ports = _read(attributes, key, "inputs")
    if not isinstance(ports, dict):
        raise WhyspanError(f"its {key} is not a JSON object")
    return ports


def read_result(attributes: Mapping[str, Any]) -> Any:
    return _read(attributes, names.FUNCTION_RESULT, "outcome")


def _read(attributes: Mapping[str, Any], key: str, what: str) -> Any:
    if key not in attributes:
        raise WhyspanError(
            f"the record of its {what} is absent: the call did not end, or an attribute limit dropped it"
        )
    try:
        value = json.loads(attributes[key])
    except (TypeError, ValueError, RecursionError):
        raise WhyspanError(f"the record of its {what} was cut by a length limit, or damaged by redaction") from None
    if _deeper_than(value, 4 * MAX_DEPTH):
        raise WhyspanError(f"the record of its {what} is nested too deeply")
    return value


def _deeper_than(value: Any, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_deeper_than(item, levels - 1) for item in inner)
