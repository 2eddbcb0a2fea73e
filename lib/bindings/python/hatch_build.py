"""Builds libsbx with the repository's Makefile, and puts it in the wheel."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[2]
PROGRAMS = ("libexec/sbx-helper", "libexec/sbx-proxy")
# Where Debian, Fedora and Arch keep each licence.
LICENCES = {
    "libyaml": ("doc/libyaml-dev/copyright", "licenses/libyaml/*"),
    "jansson": ("doc/libjansson-dev/copyright", "licenses/jansson/*"),
    "llhttp": ("doc/*llhttp*/copyright", "licenses/llhttp/*"),
    "libcap": ("doc/libcap-dev/copyright", "licenses/libcap/*"),
    "glibc": ("doc/libc6-dev/copyright", "licenses/glibc/*"),
    "LGPL-2.1": ("common-licenses/LGPL-2.1", "licenses/glibc/COPYING.LIB"),
}


def make(build: Path, *words: str) -> None:
    jobs = f"-j{os.cpu_count() or 1}"
    flags = f"CFLAGS={os.environ.get('CFLAGS', '-O2')}"
    subprocess.run(["make", "-s", jobs, "-C", TOP, f"BUILD={build}", flags, *words], check=True)


def needed_by(library: Path) -> dict[str, Path]:
    """These come as shared objects, since distributions' archives are not position-independent."""
    listing = subprocess.run(["ldd", library], check=True, capture_output=True, text=True).stdout
    found = re.findall(r"(lib(?:yaml|jansson|llhttp)\S+) => (/.*) \(0x", listing)
    return {f"lib/{name}": Path(path).resolve() for name, path in found}


def build_native(build: Path) -> dict[str, Path]:
    """Gives the files by their places in the package, which is laid out like a prefix."""
    files = {name: build / name for name in PROGRAMS}
    if sys.platform == "darwin":
        make(build, *map(str, files.values()), str(build / "lib/libsbx.dylib"))
        files["lib/libsbx.1.dylib"] = (build / "lib/libsbx.dylib").resolve()
    else:
        proxy = files["libexec/sbx-proxy"]
        make(build, str(files["libexec/sbx-helper"]))
        flags = f"LDFLAGS={os.environ.get('LDFLAGS', '')} -Wl,-rpath,'$$ORIGIN/../lib'"
        make(build, flags, str(build / "lib/libsbx.so"), str(proxy))
        files["lib/libsbx.so.1"] = (build / "lib/libsbx.so").resolve()
        files |= needed_by(build / "lib/libsbx.so") | needed_by(proxy)
    return files


class NativeHook(BuildHookInterface):  # type: ignore[type-arg]
    """SBX_BUILD names a build folder to keep, in place of a temporary one."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        self.scratch = tempfile.TemporaryDirectory(prefix="sbx-wheel-")
        build = Path(os.environ.get("SBX_BUILD") or self.scratch.name).resolve()
        for place, file in build_native(build).items():
            build_data["force_include"][str(file)] = f"sbx/_native/{place}"
        for place, file in self.licences().items():
            # A copy, since two places may have one source.
            copy = shutil.copyfile(file, Path(self.scratch.name, place))
            build_data["extra_metadata"][str(copy)] = f"licenses/{place}"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())

    def licences(self) -> dict[str, Path]:
        found = {"COPYING": TOP / "COPYING", "NOTICE": HERE / "NOTICE"}
        for name, patterns in LICENCES.items():
            files = [file for pattern in patterns for file in Path("/usr/share").glob(pattern)]
            found |= {f"{name}-{file.name}".removesuffix(f"-{name}"): file for file in files}
            if not files:
                self.app.display_warning(f"found no licence of {name}: do not hand this wheel on")
        return found
