"""scikit-build-core's backend, once notices/ has the licence notices of all that the extension embeds.

They come from the packages that it is built with. PEP 639 wants them in the source tree before any metadata is made.
"""

import re
import sys
from importlib import metadata
from pathlib import Path

from scikit_build_core.build import *  # noqa: F403

_FOLDER = Path("notices")
_SYSTEM = Path("/usr")
_LLVM = 19 if (_SYSTEM / "lib/llvm-19").exists() else 20  # As cmake/dependencies.cmake chooses.
# Debian's and Ubuntu's names.
_PACKAGES = {
    "CLI11": "libcli11-dev",
    "DLPack": "libdlpack-dev",
    "fmt": "libfmt-dev",
    "LLVM": f"llvm-{_LLVM}-dev",  # LLD is part of it.
    "nlohmann-json": "nlohmann-json3-dev",
    "protozero": "libprotozero-dev",
    "xxHash": "libxxhash-dev",
    "Zstandard": "libzstd-dev",
}
_OF_NANOBIND = {"LICENSE": "nanobind", "robin_map.h": "robin-map"}


def _keep(name: str, path: Path) -> None:
    """Of a header, the notice is the first comment that claims a copyright."""
    if not path.exists():
        print(f"warning: {path} is missing, so this build lacks the licence notice of {name}", file=sys.stderr)
        return
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".h":
        text = next(comment for comment in re.findall(r"/\*.*?\*/\n", text, re.DOTALL) if "Copyright" in comment)
    (_FOLDER / f"{name}.txt").write_text(text, encoding="utf-8")


def _collect() -> None:
    _FOLDER.mkdir(exist_ok=True)
    for name, package in _PACKAGES.items():
        _keep(name, _SYSTEM / "share/doc" / package / "copyright")
    # LLVM's file names the licence of its regular expressions without giving it, and leaves out Unicode's.
    _keep("LLVM-regex", _SYSTEM / "share/common-licenses/BSD")
    _keep("LLVM-ConvertUTF", _SYSTEM / f"include/llvm-{_LLVM}/llvm/Support/ConvertUTF.h")
    for file in metadata.files("nanobind") or []:
        if file.name in _OF_NANOBIND:
            _keep(_OF_NANOBIND[file.name], Path(str(file.locate())))


_collect()
