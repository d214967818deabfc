"""The workspaces that Corral is timed on."""

import shutil
import subprocess
import sys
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


def real_and_large(folder: Path) -> tuple[Path, Path]:
    """Django's source, about 7,000 files, and ten copies of it in which no two files are equal."""
    real, large = source_distribution("django", DJANGO, folder), folder / "large"
    for number in range(COPIES):
        if not (copy := large / f"part{number}").exists():
            shutil.copytree(real, copy)
            for path in filter(Path.is_file, copy.rglob("*")):
                path.write_bytes(path.read_bytes() + b"\n# %d\n" % number)
    return real, large
