"""Run in a clean virtual environment: the package must work by what it brought along."""

import importlib.metadata
import importlib.resources
import os
import sys
from pathlib import Path

import sbx

package = importlib.metadata.distribution("libsbx")
assert [found.name for found in importlib.metadata.distributions()] == ["libsbx"]
assert package.version == sbx.__version__
assert importlib.resources.files("sbx").joinpath("py.typed").is_file()
assert {"COPYING", "NOTICE"} <= {file.name for file in package.files}

helper = Path(sbx.Manager().doctor()["helper"])
assert helper.is_relative_to(Path(sys.prefix).resolve()), helper
assert os.access(helper.with_name("sbx-proxy"), os.X_OK)
if sys.platform == "linux":
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    for name in "libsbx", "libyaml", "libjansson":
        (library,) = (Path(path) for path in mapped if Path(path).name.startswith(name))
        assert library.is_relative_to(helper.parents[1]), library

assert sbx.run(["touch", "allowed"]).returncode == 0
assert sbx.run(["touch", Path(sys.prefix, "refused")], capture_output=True).denied
assert not Path(sys.prefix, "refused").exists()
assert sbx.run_python("result = [x]", {"x": (1,)}).result == [(1,)]
try:
    sbx.run_python("", restricted=True)
except ImportError as error:
    assert "libsbx[restricted]" in str(error)
else:
    raise AssertionError("RestrictedPython is not installed")
