"""How an edit reaches the job: by the command, by a variable, or in one of the user's files."""

from __future__ import annotations

import ntpath
import re
from functools import cached_property
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from gpuwhy.jobs.record.own_files import CONFIG_ENDINGS
from gpuwhy.jobs.record.python_state import ParsedOption
from gpuwhy.jobs.settings.command_line import is_written, rewritten, takes_more_words
from gpuwhy.jobs.settings.configs import config_places
from gpuwhy.jobs.settings.constants import PythonFile
from gpuwhy.jobs.settings.edits import Edit
from gpuwhy.jobs.settings.places import Place, Scalar, is_same, scalar
from gpuwhy.jobs.settings.scripts import Assignment, Script
from gpuwhy.model.rerun import FileEdit, Origin, Rerun
from gpuwhy.support.text import decode

_MOST_COPIES = 4


class Route(NamedTuple):
    """One step of a rerun. `word` is an edit of the command, and `argument` a new word at a position in it."""

    word: Edit | None = None
    argument: tuple[int, str] | None = None
    variable: tuple[str, str | None] | None = None
    files: tuple[FileEdit, ...] = ()
    origin: Origin | None = None


class Routes:
    """`argv` is that of the process that uses the GPU. `files` and `inherited` are a recording's."""

    def __init__(
        self, command: Sequence[str], argv: Sequence[str], files: Mapping[str, str], inherited: Mapping[str, str]
    ) -> None:
        self.command, self.argv, self._files, self._inherited = list(command), list(argv), files, inherited
        self._is_direct = takes_more_words(argv, command)
        # `python -m src.train` runs src/train.py, and `python -m src` runs src/__main__.py.
        *_, folder, name = ["", "", *re.split(r"[\\/]", argv[0] if argv else "")]
        module = re.escape(folder if name == "__main__.py" else name[:-3])
        self._program = (
            f"(?:{re.escape(name)}|(?<=-m ){module}|(?<=\\.){module})" if name.endswith(".py") else re.escape(name)
        )

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {path: decode(text.encode("utf-8", "surrogateescape")) for path, text in self._files.items()}

    @cached_property
    def _scripts(self) -> list[Script]:
        texts = self._texts.items()
        return [Script(path, text) for path, text in texts if not path.lower().endswith((".py", *CONFIG_ENDINGS))]

    @cached_property
    def _pythons(self) -> list[PythonFile]:
        return [PythonFile(path, text) for path, text in self._texts.items() if path.endswith(".py")]

    @cached_property
    def _assignments(self) -> list[Assignment]:
        return [one for script in self._scripts for one in script.assignments()]

    @cached_property
    def keys(self) -> list[Place]:
        return [place for path, text in self._texts.items() for place in config_places(path, text)]

    @cached_property
    def constants(self) -> list[Place]:
        return [place for file in self._pythons for place in file.constants()]

    @property
    def variables(self) -> list[Place]:
        """Those to which a launch script or a .env file gives a plain value or a default."""
        return [one.place for one in self._assignments if one.place]

    def effective(self, place: Place) -> Scalar:
        given = self._given(place.variable) if place.variable else None
        return scalar(given) if given else place.value

    def is_in_script(self, option: ParsedOption) -> bool:
        return any(script.uses(option.flags, option.takes_value, self._program) for script in self._scripts)

    def of_option(self, edit: Edit, is_parsed: bool) -> Route | None:
        """Only a known parser is trusted to take the last of two flags, or one that the script does not write."""
        option = edit.option
        origin = self._origin(option)
        if is_written(option, self.command) or (self._is_direct and not edit.drop):
            return Route(edit, origin=origin)
        uses = [one for script in self._scripts for one in script.uses(option.flags, option.takes_value, self._program)]
        found = {self._of_use(one, edit) for one in uses} - {None}
        route = found.pop() if len(found) == 1 else None
        if (route and not route.files) or edit.drop or not is_parsed:
            return route
        if any(
            self._named_at(script) is not None and script.passes_arguments(self._program) for script in self._scripts
        ):
            return Route(edit, origin=origin)
        if uses or is_written(option, self.argv):
            return route
        starts = list(filter(None, (script.start_of_arguments(self._program) for script in self._scripts)))
        if len(starts) != 1 or not (option.flag.startswith("-") or self._has_flags_last):
            return None
        return Route(files=(starts[0].changed(" " + " ".join(edit.words)),))

    def of_places(self, edit: Edit, places: Sequence[Place]) -> Route | None:
        if places[0].variable and edit.value is not None:
            return self._of_variable(places[0].variable, edit.value, places[0].origin)
        if len(places) > _MOST_COPIES or edit.value is None:
            return None
        return Route(files=tuple(place.changed(edit.value) for place in places))

    def of_environment(self, edit: Edit, options: Iterable[ParsedOption]) -> Route | None:
        """The job's Python has the last word, then its launch scripts, then the command."""
        name, present = edit.option.flag, edit.option.value
        in_python = [one for file in self._pythons for one in file.assignments() if one.name == name]
        for assignments in (in_python, self._assigned(name)):
            agreeing = [one for one in assignments if one.place and is_same(self.effective(one.place), present)]
            copies = [one for one in assignments if one.source]
            if len(agreeing or copies) > 1 or (assignments and assignments is not in_python and not agreeing + copies):
                return None
            for one in agreeing or copies:
                if edit.value is None:
                    # Without the line, the inherited value would come through.
                    unset = (name, None) if is_same(self._inherited.get(name), present) else None
                    return Route(variable=unset, files=(one.removal,)) if one.removal else None
                if one.place or assignments is not in_python:
                    return self._of_assignment(one, present, edit.value)
                sources = [option for option in options if option.dest == one.source and is_same(option.value, present)]
                return self.of_option(Edit(sources[0], edit.value), True) if sources else None
        is_inherited = is_same(self._inherited.get(name), present) or is_written(edit.option, self.command)
        return self._of_variable(name, edit.value) if is_inherited else None

    def rerun(self, routes: Iterable[Route]) -> Rerun:
        command, labels = self.command.copy(), []
        origins: list[Origin] = []
        variables: dict[str, str | None] = {}
        files: dict[FileEdit, FileEdit] = {}
        # Positions count in the command as it was given.
        for route in sorted(routes, key=lambda one: one.argument is None):
            if route.argument:
                command[route.argument[0]] = route.argument[1]
                labels.append(route.argument[1])
            if route.word:
                command = rewritten(command, [route.word])
                labels.append(route.word.label)
            if route.variable:
                name, value = route.variable
                variables[name] = value
                labels.append(f"[- {name}]" if value is None else f"{name}={value}")
            for edit in route.files:
                earlier = files.setdefault(edit._replace(new=""), edit)
                if earlier != edit and edit.new.startswith(edit.old + " "):
                    files[edit._replace(new="")] = edit._replace(new=earlier.new + edit.new[len(edit.old) :])
            origins += filter(None, [route.origin])
        label = " ".join(dict.fromkeys([*labels, *(edit.label for edit in files.values())]))
        return Rerun(command, variables, tuple(files.values()), label, tuple(dict.fromkeys(origins)))

    @property
    def _has_flags_last(self) -> bool:
        """Hydra takes its overrides only in one run, so a new first one must stand next to the others."""
        return not any("=" in word and word[0] != "-" for word in self.argv[1:]) or self.argv[1][0] != "-"

    def _of_use(self, use: Assignment, edit: Edit) -> Route | None:
        if edit.drop:
            return Route(files=(use.removal,)) if use.removal else None
        if edit.value is None and not use.place and not use.source:
            return Route(files=(use.removal._replace(new=edit.option.flag),)) if use.removal else None
        return self._of_assignment(use, edit.option.value, edit.value or "True")

    def _of_assignment(self, one: Assignment, present: Scalar, value: str, depth: int = 0) -> Route | None:
        """None unless it is what gave the present value."""
        place = one.place
        source = place.variable if place else one.source
        if source.isdigit():
            given = self._argument(int(source))
            if given is not None:
                return Route(argument=(given, value)) if is_same(self.command[given], present) else None
        elif source:
            earlier = [other for other in self._assigned(source) if other is not one and other.source != source]
            # Of two defaults for one variable, each stands for itself.
            earlier = [
                other
                for other in earlier
                if not (one.name == source and other.place and other.place.variable == source)
            ]
            if earlier:
                return self._of_assignments(earlier, present, value, depth + 1)
            effective = self.effective(place) if place else self._given(source)
            is_it = effective is not None and is_same(effective, present)
            return self._of_variable(source, value, place.origin if place else None) if is_it else None
        return Route(files=(place.changed(value),)) if place and is_same(place.value, present) else None

    def _of_assignments(self, every: list[Assignment], present: Scalar, value: str, depth: int) -> Route | None:
        if depth > 3 or any(not one.place and not one.source for one in every):
            return None
        # A default counts for nothing after another line has set the variable.
        fixed = [one for one in every if not (one.place and one.place.variable == one.name)]
        found = {self._of_assignment(one, present, value, depth) for one in fixed or every} - {None}
        return found.pop() if len(found) == 1 else None

    def _of_variable(self, name: str, value: str | None, origin: Origin | None = None) -> Route:
        option = ParsedOption((name,), None)
        if is_written(option, self.command):
            return Route(Edit(option, value, drop=value is None), origin=origin)
        return Route(variable=(name, value), origin=origin)

    def _assigned(self, name: str) -> list[Assignment]:
        return [one for one in self._assignments if one.name == name]

    def _given(self, name: str) -> str | None:
        """By the command, as `env` takes it, or by the environment."""
        written = re.findall(rf"(?<!\S){re.escape(name)}=([\w.:,+-]*)", " ".join(self.command))
        return written[-1] if written else self._inherited.get(name)

    def _named_at(self, script: Script) -> int | None:
        names = [ntpath.basename(word) for word in self.command]
        name = ntpath.basename(script.path)
        return next((at for at, word in enumerate(names) if word in (name, ntpath.splitext(name)[0])), None)

    def _argument(self, number: int) -> int | None:
        """Where the script's argument of this number stands in the command."""
        starts = [at for at in map(self._named_at, self._scripts) if at is not None]
        return starts[0] + number if starts and 0 < number < len(self.command) - starts[0] else None

    def _origin(self, option: ParsedOption) -> Origin | None:
        """The key that a Hydra override stands for. A file of a group leaves the group's name out of its keys."""
        if option.flag.startswith("-") or is_written(option, self.argv):
            return None
        found = [place for place in self.keys if is_same(place.value, option.value) and _is_key(option.flag, place)]
        return found[0].origin._replace(name=option.flag) if len(found) == 1 else None


def _is_key(dotted: str, place: Place) -> bool:
    def keys() -> Iterator[str]:
        yield (key := place.name)
        for folder in reversed(re.split(r"[\\/]", place.path)[:-1]):
            yield (key := f"{folder}.{key}")

    return dotted in keys()
