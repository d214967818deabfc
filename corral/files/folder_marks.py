"""The marks by which a package manager's or a build tool's own folder is known. A common name alone is no mark."""

import os
import re
from collections.abc import Collection

from corral.text.reading import first_bytes

PACKAGE_FOLDERS = {"node_modules", "bower_components", "site-packages", "__pypackages__", ".tox", ".nox"}
PACKAGE_MARKS = {"pyvenv.cfg", "conda-meta", "modules.txt", "autoload.php"}
"""These count in a folder that is ignored."""
VENV_ENTRY = re.compile(r"(?i)bin|scripts|lib(64)?|include|share|etc|man|pyvenv\.cfg|cachedir\.tag|\..*")

CACHE_FOLDERS = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".nyc_output"}
CACHE_FOLDERS |= {".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache"}
CACHES_IN_NODE_MODULES = {".cache", ".tmp", ".vite", ".vite-temp", ".vitest"}
CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
BUILD_MARKS = {"CMakeCache.txt", "meson-private", "maven-status", "project.assets.json", ".rustc_info.json"}
"""These count in a folder that is ignored, as do the next."""
BUILT_BESIDE = {"target": ("pom.xml", "Cargo.toml", "build.sbt"), "build": ("build.gradle", "build.gradle.kts")}
"""A folder of this name holds build output if one of these files is beside it."""


def holds_packages(path: str, entries: Collection[str], ignored: bool) -> bool:
    if os.path.basename(path) in PACKAGE_FOLDERS or (ignored and not PACKAGE_MARKS.isdisjoint(entries)):
        return True
    return (
        "pyvenv.cfg" in entries
        and all(map(VENV_ENTRY.fullmatch, entries))
        and any(os.path.lexists(f"{path}/{python}") for python in ("bin/python", "Scripts/python.exe"))
    )


def holds_cache(path: str) -> bool:
    parent, _, name = path.replace(os.sep, "/").rpartition("/")
    return name in CACHE_FOLDERS or (name in CACHES_IN_NODE_MODULES and parent.endswith("node_modules"))


def has_cache_tag(path: str, entries: Collection[str]) -> bool:
    return "CACHEDIR.TAG" in entries and first_bytes(f"{path}/CACHEDIR.TAG").startswith(CACHE_TAG)


def holds_build_output(path: str, entries: Collection[str]) -> bool:
    if "CMakeLists.txt" in entries:  # CMake has built beside the source.
        return False
    parent, name = os.path.split(path)
    beside = (os.path.exists(f"{parent}/{file}") for file in BUILT_BESIDE.get(name, ()))
    return not BUILD_MARKS.isdisjoint(entries) or any(beside)
