"""Lines of the user's own code, as the fields of `Frame`."""

import linecache
import re
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    load = None  # type: Any

_MOST_FILES, _MOST_LINES = 60, 6
is_users = load("jobstate")["is_users"]


def _place(path: str, line: int, function: str = "") -> Any:
    source = linecache.getline(path, line).strip()[:300]
    return {"file": path, "line": line, "function": function, "source": source, "user": True}


def users_frames(frame: Any) -> Any:
    """Innermost first."""
    while frame is not None:
        if is_users(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def callers_place(frame: Any) -> Any:
    return next((_place(one.f_code.co_filename, one.f_lineno, one.f_code.co_name) for one in users_frames(frame)), None)


def lines_like(pattern: str, unless: str = r"\Z.") -> Any:
    """In the files that the job has loaded, its script first. Comments do not count.

    `unless` is sought in the line after a line feed. Before that stands the head of the block that the line opens.
    """
    modules = [sys.modules.get("__main__"), *sys.modules.copy().values()]
    paths = [vars(module).get("__file__") for module in modules if type(module) is type(sys)]
    own = [path for path in dict.fromkeys(paths) if isinstance(path, str) and path.endswith(".py") and is_users(path)]
    found = []
    for path in own[:_MOST_FILES]:
        lines = [line.partition("#")[0].rstrip() for line in linecache.getlines(path)]
        for number, (above, code) in enumerate(zip(["", *lines], lines), 1):
            if re.search(pattern, code) and not re.search(unless, above * above.endswith(":") + "\n" + code):
                found.append(_place(path, number))
    return found[:_MOST_LINES]
