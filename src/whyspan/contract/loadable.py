"""How a user names the code that may be run again: by a module's name, a file, a module, or one function."""

import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

Loadable = str | os.PathLike[str] | ModuleType | Callable[..., Any]
Load = Loadable | Sequence[Loadable]
