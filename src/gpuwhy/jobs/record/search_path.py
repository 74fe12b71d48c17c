"""The variables that bring a folder of start-up hooks into every Python of a job, also behind a bash script."""

from __future__ import annotations

import os
import re
import shlex
from typing import Iterable, Mapping

# bash runs this before each command. Its trace goes nowhere, and the argument keeps `$_` as it was.
_KEEP_PATH = """{{ _gpuwhy_keep_path() {{
    local hooks={folder} path=":${{PYTHONPATH-}}:"
    case $BASH_COMMAND in
        echo*PYTHONPATH*|printf*PYTHONPATH*|printenv*PYTHONPATH*)
            path=${{path/":$hooks:"/:}}; path=${{path#:}}; PYTHONPATH=${{path%:}} ;;
        *) [[ $path == *":$hooks:"* ]] || export PYTHONPATH="$hooks${{PYTHONPATH:+:$PYTHONPATH}}" ;;
    esac
}}
set -T; trap '{{ _gpuwhy_keep_path "$_"; }} 2> /dev/null' DEBUG; }} 2> /dev/null
{own}
"""
_REPLACES = re.compile(r"PYTHONPATH=(?![^\s;]*\$\{?PYTHONPATH)|unset\s+PYTHONPATH")
_SETS_OR_PRINTS = re.compile(
    r"(?m)(?:^|\s)#.*|PYTHONPATH\+?=[^\s;]*|(?:unset|export)\s+PYTHONPATH\b|\b(?:echo|printf)\s[^\n;>|`)]*(?:;|$)"
)
# Each of these would show the trap or be changed by it.
_WOULD_NOTICE = re.compile(
    r"BASH_XTRACEFD|\b(?:set|bash)(?:\s+-\w+)*\s+-[a-z]*v|-o\s+verbose|\btrap\b(?:.*\b(?:RETURN|DEBUG)\b|\s+-p)"
)


def hook_variables(folder: str, environment: Mapping[str, str], texts: Iterable[str] | None = None) -> dict[str, str]:
    """A script may replace PYTHONPATH, so bash is told to put the folder back.

    Given the `texts` of the job's command and files, that is done only where it is needed and the job cannot tell.
    """
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, (folder, environment.get("PYTHONPATH"))))}
    if texts is not None:
        text = "\n".join(texts)
        # A job may take the variable for its own folder, as in `cd $PYTHONPATH`.
        is_read = "PYTHONPATH" in _SETS_OR_PRINTS.sub("", text)
        if os.name == "nt" or not _REPLACES.search(text) or is_read or _WOULD_NOTICE.search(text):
            return variables
    # bash expands the variable as it would a word in double quotes.
    path, own = os.path.join(folder, "keep-path.sh"), environment.get("BASH_ENV")
    source = f'{{ [ ! -r "{own}" ]; }} 2> /dev/null || . "{own}"' if own else ""
    with open(path, "wb") as file:
        file.write(os.fsencode(_KEEP_PATH.format(folder=shlex.quote(folder), own=source)))
    # A shell that starts after the folder has been emptied must still find the user's own file.
    either = f'$({{ [ -r {shlex.quote(path)} ] && echo {shlex.quote(path)} || echo "{own}"; }} 2> /dev/null)'
    return {**variables, "BASH_ENV": either if own else path}
