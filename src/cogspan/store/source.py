"""Fingerprints of code, found by following imports, so that nobody has to remember to bump a number."""

import re
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from cogspan.fingerprint import fingerprint

PACKAGE = Path(__file__).resolve().parents[1]

# Reading the text avoids importing a learner only to learn that its result is cached.
_IMPORT = re.compile(r"^ *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)
_DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "xgboost": ("xgboost-cpu", "xgboost"), "ruamel": ("ruamel.yaml",)}
# These decide results from inside other libraries, without being imported by name.
_UNDERNEATH = ("numpy", "scipy", "fastexcel")


@cache
def library_version(module: str) -> str | None:
    for distribution in _DISTRIBUTIONS.get(module, (module,)):
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            continue
    return None


@cache
def _module_file(module: str) -> Path | None:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


@cache
def _imports(file: Path) -> frozenset[str]:
    found = set()
    for plain, parent, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        found |= {plain or parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))}
    return frozenset(found)


@cache
def _data_files(folder: Path) -> tuple[Path, ...]:
    """Presets and templates: what a subject keeps beside its code."""
    files = () if folder == PACKAGE else folder.rglob("*")
    return tuple(file for file in files if file.is_file() and file.suffix != ".py" and "__pycache__" not in file.parts)


def _fingerprint_of(files: set[Path]) -> str:
    data = {data_file for file in files for data_file in _data_files(file.parent)}
    sources = {file.relative_to(PACKAGE).as_posix(): file for file in sorted(files | data)}
    return fingerprint([sources, _versions(files)])


def _versions(files: set[Path]) -> dict[str, str | None]:
    imported = {name.split(".")[0] for file in files for name in _imports(file)}
    libraries = {*imported, *_UNDERNEATH} - set(sys.stdlib_module_names) - {"cogspan"}
    return {library: library_version(library) for library in sorted(libraries)}


def source_files(module: str) -> set[Path]:
    """The module's file, and those of every cogspan module that it can reach."""
    files: set[Path] = set()
    waiting = [module]
    while waiting:
        file = _module_file(waiting.pop())
        if file and file not in files:
            files.add(file)
            waiting += [name for name in _imports(file) if name.startswith("cogspan.")]
    return files


@cache
def method_fingerprint(module: str) -> str:
    """Changes with the source of a method and with the version of any library that it uses."""
    return _fingerprint_of(source_files(module))


@cache
def package_fingerprint() -> str:
    return _fingerprint_of(set(PACKAGE.rglob("*.py")))


def versions() -> dict[str, str | None]:
    """What a snapshot records about the software that made it."""
    python = ".".join(map(str, sys.version_info[:3]))
    return {"cogspan": library_version("cogspan"), "python": python, **_versions(set(PACKAGE.rglob("*.py")))}
