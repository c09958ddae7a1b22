"""Reads Airflow's settings as Airflow does: `AIRFLOW__*` first, then airflow.cfg."""

import configparser
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from dexaflow.model.settings import Settings
from dexaflow.workspace.airflow_options import (
    CONTROL_PLANE_OPTIONS,
    OUR_VARIABLES,
    Option,
    has_effect,
    is_as_generated,
)
from dexaflow.workspace.problems import InvalidFilesError, Problem, quoted, read_text

# Airflow writes some three hundred options into a fresh file. People write a handful.
_OPTIONS_OF_A_GENERATED_FILE = 100
_BOOLEANS = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}


class LoadedSettings(msgspec.Struct, frozen=True):
    settings: Settings
    # The given environment, in which `AIRFLOW__*` now holds exactly the options that count.
    environ: dict[str, str]
    # The options that the user set in vain, such as "[core] executor".
    ignored: tuple[str, ...]


def load_settings(folders: Sequence[Path], environ: Mapping[str, str]) -> LoadedSettings:
    """The settings in `environ` and in the airflow.cfg of the first folder that has one.

    The `_cmd` and `_secret` forms exist only for secrets, of which the control plane reads none.
    They are passed on, and resolved by the process that needs the value.
    """
    from_environ = {
        Option(match[1].lower(), match[2].lower()): value
        for name, value in environ.items()
        if (match := re.fullmatch(r"AIRFLOW__([A-Z0-9_]+?)__(\w+)", name))
    }
    file = _find_file(folders, environ)
    overridden = {option.plain for option in from_environ}
    from_file = _read_file(file) if file else {}
    options = {o: value for o, value in from_file.items() if o.plain not in overridden}
    options |= from_environ

    given = [
        _Given(option.key, options[option], option.variable)
        if option in from_environ
        else _Given(option.key, options[option], str(option), file)
        for option in sorted(CONTROL_PLANE_OPTIONS & options.keys())
    ]
    for field, variable in OUR_VARIABLES.items():
        if variable in environ:
            given.append(_Given(field, environ[variable], variable))

    replaced = {"AIRFLOW_CONFIG", *(option.variable for option in from_environ)}
    return LoadedSettings(
        settings=_settings(given),
        environ={name: value for name, value in environ.items() if name not in replaced}
        | {option.variable: value for option, value in options.items() if has_effect(option)},
        ignored=tuple(
            str(option)
            for option, value in sorted(options.items())
            if not has_effect(option) and not _is_so_anyway(option, value)
        ),
    )


def _is_so_anyway(option: Option, value: str) -> bool:
    return option == Option("core", "load_examples") and _BOOLEANS.get(value.lower()) is False


def _find_file(folders: Sequence[Path], environ: Mapping[str, str]) -> Path | None:
    """Never ~/airflow unasked: what lies there belongs to some other installation."""
    files = [folder / name for folder in folders for name in ("airflow.cfg", "config/airflow.cfg")]
    if named := environ.get("AIRFLOW_CONFIG"):
        files.insert(0, Path(named).expanduser())
    if home := environ.get("AIRFLOW_HOME"):
        files.append(Path(home).expanduser() / "airflow.cfg")
    return next((file for file in files if file.is_file()), None)


def _read_file(file: Path) -> dict[Option, str]:
    parser = configparser.ConfigParser()
    try:
        parser.read_string(read_text(file), source=file.name)
        options = {
            Option(section.lower(), key): value
            for section in parser.sections()
            for key, value in parser.items(section)
        }
    except configparser.InterpolationError as error:
        message = f'[{error.section}] {error.option} has a lone "%". Write it as "%%".'
        raise InvalidFilesError(Problem(file, None, message)) from None
    except configparser.Error as error:
        raise InvalidFilesError(Problem(file, None, " ".join(error.message.split()))) from None
    if len(options) > _OPTIONS_OF_A_GENERATED_FILE:
        options = {o: value for o, value in options.items() if not is_as_generated(o, value)}
    home = str(file.parent)
    return {option: value.replace("{AIRFLOW_HOME}", home) for option, value in options.items()}


class _Given(msgspec.Struct, frozen=True):
    field: str
    text: str
    name: str
    file: Path | None = None


def _settings(given: list[_Given]) -> Settings:
    values = {}
    problems = []
    for item in given:
        try:
            values[item.field] = _parse(item.field, os.path.expandvars(item.text).strip())
        except ValueError as error:
            message = f"{item.name} cannot be {quoted(item.text)}. {error}."
            problems.append(Problem(item.file, None, message))
    if problems:
        raise InvalidFilesError(*problems)
    return Settings(**values)


def _parse(field: str, text: str) -> Any:
    kind = Settings.__annotations__[field]
    if kind is bool:
        word = text.partition("#")[0].strip().lower()
        if not word and field == "rerun_with_latest_version":
            return False  # Airflow's own default for it is blank.
        if word not in _BOOLEANS:
            raise ValueError("Expected True or False")
        return _BOOLEANS[word]
    if field == "default_timezone":
        return _zone(text)
    if field == "allowed_run_id_pattern":
        try:
            return re.compile(text).pattern
        except re.error as error:
            raise ValueError(f"Expected a regular expression: {error}") from None
    if field == "dag_ignore_file_syntax" and text not in ("glob", "regexp"):
        if text:
            raise ValueError("Expected glob or regexp")
        return "glob"
    try:
        return msgspec.convert(text, kind, strict=False)
    except msgspec.ValidationError as error:
        words = str(error).partition(", got")[0]
        words = words.replace("`int`", "a whole number").replace("`float`", "a number")
        raise ValueError(words) from None


def _zone(name: str) -> str:
    from zoneinfo import ZoneInfo

    if name.lower() == "utc":
        return "UTC"
    if name == "system":
        from pendulum.tz import local_timezone

        return local_timezone().name
    try:
        return ZoneInfo(name).key
    except (LookupError, ValueError, OSError):
        raise ValueError("Expected utc, system, or a time zone such as Europe/Amsterdam") from None
