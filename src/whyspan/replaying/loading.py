"""The code that the user named. Nothing else is ever imported or run, whatever a trace says."""

import asyncio
import contextvars
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from whyspan.contract.errors import WhyspanError, first_line
from whyspan.contract.loadable import Load
from whyspan.replaying.decoding import Decoder
from whyspan.sdk.functions import DECLARATION, DECLARED, Declaration
from whyspan.sdk.replaying import SideEffectInReplay, replaying


class LoadedCode:
    """The decisions and side effects of some modules, each given as a name, a file, a module, or one function."""

    def __init__(self, load: Load) -> None:
        given = [load] if isinstance(load, str) or not isinstance(load, Sequence) else load
        self._modules: list[ModuleType] = []
        self._functions: list[Declaration] = []
        for item in given:
            if isinstance(item, str | os.PathLike):
                self._modules.append(_import(os.fspath(item)))
            elif isinstance(item, ModuleType):
                self._modules.append(item)
            elif declared := getattr(item, DECLARATION, None):
                self._functions.append(declared)
            else:
                raise WhyspanError(f"cannot load {item!r:.80}: it is not a module, a decision or a side effect")

    def __bool__(self) -> bool:
        return bool(self._modules or self._functions)

    def find(self, name: str) -> Declaration:
        for candidates in (self._functions, self._exported(), self._defined()):
            found = {declared for declared in candidates if declared.name == name} or {
                declared for declared in candidates if _short(declared.name) == _short(name)
            }
            if len(found) > 1:
                raise WhyspanError(f"{len(found)} loaded functions are called {name}; load only the one that is meant")
            if found:
                return found.pop()
        raise WhyspanError(f"{name} is not in the loaded modules; name the module that defines it with --load")

    def decoder(self, declared: Declaration) -> Decoder:
        return Decoder(declared, self._modules)

    def _exported(self) -> list[Declaration]:
        members = [member for module in self._modules for member in vars(module).values()]
        return [
            vars(member)[DECLARATION]
            for member in members
            if inspect.isfunction(member) and DECLARATION in vars(member)
        ]

    def _defined(self) -> list[Declaration]:
        """Methods and nested functions too."""
        spaces = {id(vars(module)) for module in self._modules}
        return [one for one in DECLARED if id(getattr(inspect.unwrap(one.function), "__globals__", None)) in spaces]


def _short(name: str) -> tuple[str, str]:
    """A file has one name as a script and another within its package."""
    module, _, function = name.partition(":")
    return module.rpartition(".")[2], function


def _import(name: str) -> ModuleType:
    is_file = name.endswith(".py") or os.sep in name
    if is_file and not os.path.isfile(name):
        raise WhyspanError(f"cannot load {name}: there is no such file")
    path = Path(name).resolve()
    try:
        with (
            _searching(Path.cwd()),
            _searching(path.parent if is_file else Path.cwd()),
            redirect_stdout(sys.stderr),
            replaying(),
        ):
            return _import_file(path) if is_file else importlib.import_module(name)
    except SideEffectInReplay as refusal:
        raise WhyspanError(f"cannot load {name}: importing it {refusal}; guard that with `if __name__`") from None
    except (Exception, SystemExit) as error:
        raise WhyspanError(f"cannot load {name}: {type(error).__name__}: {first_line(error)}") from error


@contextmanager
def _searching(directory: Path) -> Iterator[None]:
    sys.path.insert(0, str(directory))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(directory))


def _import_file(path: Path) -> ModuleType:
    for loaded in list(sys.modules.values()):
        file = vars(loaded).get("__file__") if type(loaded) is ModuleType else None
        if isinstance(file, str) and file.endswith(path.name) and Path(file).resolve() == path:
            return loaded
    namesake = sys.modules.get(path.stem)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not spec or not spec.loader:
        raise ImportError("not a Python file")
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[path.stem]
        raise
    finally:
        if namesake:
            sys.modules[path.stem] = namesake
    return module


def call(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call a function to its end, sync or async, whether or not this thread runs an event loop."""
    result = function(*args, **kwargs)
    if not isinstance(result, Coroutine):
        return result
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(contextvars.copy_context().run, asyncio.run, result).result()
    return asyncio.run(result)
