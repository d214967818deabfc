"""The workspaces that Corral is timed on."""

import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

DJANGO = "5.2.20"
COPIES = 10


def source_distribution(name: str, version: str, folder: Path) -> Path:
    """Fetch and unpack a package's source from the user's own index, unless it is there already."""
    target = folder / f"{name.replace('-', '_')}-{version}"
    if not target.exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", name, "--dest", folder, f"{name}=={version}"]
        subprocess.run(["uv", "tool", "run", "--quiet", "--python", sys.executable, "pip", *download], check=True)
        with tarfile.open(f"{target}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return target


def django(folder: Path) -> Path:
    """About 7,000 files."""
    return source_distribution("django", DJANGO, folder)


def standard_libraries(folder: Path) -> Path:
    """Four copies of Python's standard library."""
    for number in range(4):
        copy = folder / f"libraries/part{number}"
        if not copy.exists():
            left_out = shutil.ignore_patterns("site-packages", "__pycache__", "*.a")
            shutil.copytree(sysconfig.get_path("stdlib"), copy, ignore=left_out)
    return folder / "libraries"


def with_packages(folder: Path) -> Path:
    """A small project with 50,000 real files in its node_modules."""
    project = folder / "packages"
    if not project.exists():
        for number in range(7):
            shutil.copytree(django(folder), project / f"node_modules/package{number}")
        (project / "package.json").write_text("{}")
    return project


def large(folder: Path) -> Path:
    """Ten copies of Django, in which no two files are equal."""
    real = django(folder)
    large = folder / "large"
    for number in range(COPIES):
        copy = large / f"part{number}"
        if not copy.exists():
            shutil.copytree(real, copy)
            for path in filter(Path.is_file, copy.rglob("*")):
                path.write_bytes(path.read_bytes() + b"\n# %d\n" % number)
    return large
