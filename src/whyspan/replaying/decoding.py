"""From encoded values back to Python ones. A record can name only a class that the loaded code already has."""

import base64
import copy
import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path
from types import ModuleType
from typing import Any, get_args
from uuid import UUID
from zoneinfo import ZoneInfo

from whyspan.contract.encoded import CLASS, VALUE
from whyspan.contract.errors import WhyspanError, first_line
from whyspan.replaying.values import Given, kind_of
from whyspan.sdk.functions import Declaration


def _datetime(value: list[Any]) -> datetime:
    moment = datetime.fromisoformat(value[0])
    return moment.astimezone(ZoneInfo(value[1])) if value[1] else moment


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "datetime": _datetime,
    "timedelta": lambda parts: timedelta(*parts),
    "decimal": Decimal,
    "fraction": Fraction,
    "float": float,
    "uuid": UUID,
    "path": Path,
    "bytes": base64.b64decode,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
}


class Decoder:
    """Knows the dataclasses, models, named tuples and enums that a function and the named modules can see."""

    def __init__(self, declared: Declaration, modules: Iterable[ModuleType]) -> None:
        self._declared = declared
        self._modules = modules
        self._classes: dict[str, list[type]] | None = None

    def decode(self, encoded: Any) -> Any:
        """Each call gives new objects, so a function that changes its arguments cannot spoil the next call."""
        if isinstance(encoded, Given):
            with suppress(Exception):
                return copy.deepcopy(encoded.value)
            return encoded.value
        if isinstance(encoded, list):
            return list(map(self.decode, encoded))
        if not isinstance(encoded, dict):
            return encoded
        if not (kind := kind_of(encoded)):
            return {key: self.decode(item) for key, item in encoded.items()}
        value = self.decode(encoded.get(VALUE))
        try:
            return _BUILDERS[kind](value) if kind in _BUILDERS else self._instance(str(encoded[CLASS]), value)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise WhyspanError(
                f"cannot read {value!r:.80} as {encoded.get(CLASS, kind)}: {first_line(error)}"
            ) from None

    def _instance(self, name: str, value: Any) -> Any:
        if self._classes is None:
            self._classes = {}
            for visible in _visible_classes(self._declared, self._modules):
                self._classes.setdefault(visible.__qualname__, []).append(visible)
        if name not in self._classes:
            raise WhyspanError(f"the class {name} is not in the loaded modules; name its module with --load too")
        cls: Any = next((cls for cls in self._classes[name] if _fits(cls, value)), None)
        if cls is None:
            raise WhyspanError(f"the class {name}, as it is now, cannot hold {value!r:.80}")
        if issubclass(cls, Enum):
            return cls(value)
        if issubclass(cls, tuple):
            return cls(**value)
        # Neither validators nor __post_init__ run: the recorded fields had been through them already.
        if hasattr(cls, "model_construct"):
            return cls.model_construct(**value)
        instance = object.__new__(cls)
        for field, item in value.items():
            object.__setattr__(instance, field, item)
        return instance


def _field_names(cls: Any) -> set[str] | None:
    if dataclasses.is_dataclass(cls):
        return {field.name for field in dataclasses.fields(cls)}
    if issubclass(cls, tuple):
        return set(cls._fields) if hasattr(cls, "_fields") else None
    return set(cls.model_fields) if "__pydantic_complete__" in vars(cls) else None


def _fits(cls: Any, value: Any) -> bool:
    if issubclass(cls, Enum):
        with suppress(ValueError, TypeError):
            cls(value)
            return True
        return False
    names = _field_names(cls) or set()
    return isinstance(value, dict) and (
        names <= value.keys() if hasattr(cls, "model_fields") else names == value.keys()
    )


def _hints(owner: Any) -> list[Any]:
    with suppress(NameError, TypeError):
        return list(inspect.get_annotations(owner).values())
    return []


def _visible_classes(declared: Declaration, modules: Iterable[ModuleType]) -> Iterator[type]:
    """Nearest first: the annotations, the baselines, the function's own module, then what that imports."""
    functions = [inspect.unwrap(function) for function in (declared.function, declared.undo) if function]
    pending: list[Any] = [hint for function in functions for hint in _hints(function)]
    pending += map(type, declared.baselines.values())
    for function in functions:
        for cell in getattr(function, "__closure__", None) or ():
            with suppress(ValueError):
                pending.append(cell.cell_contents)
    spaces = [*(getattr(function, "__globals__", {}) for function in functions), *map(vars, modules)]
    members = [member for space in spaces for member in list(space.values())]
    pending += members
    pending += [item for module in members if type(module) is ModuleType for item in list(vars(module).values())]
    seen: set[int] = set()
    for item in pending:
        if id(item) in seen:
            continue
        seen.add(id(item))
        if not issubclass(type(item), type):
            pending += get_args(item) if type(item).__module__ in ("typing", "types") else ()
        elif issubclass(item, Enum) or _field_names(item) is not None:
            yield item
            pending += _hints(item)
            # A base class with no fields, such as Pydantic's own, would bring in every model of the process.
            pending += [*vars(item).values(), *type.__subclasses__(item)] if _field_names(item) else []
            pending += list(vars(sys.modules[item.__module__]).values()) if item.__module__ in sys.modules else []
