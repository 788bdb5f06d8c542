"""The `relaxc` command."""

import os
import signal
import sys

from . import _core


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if sys.argv[1:2] == ["generate"]:
        from .llm._command import main as generate

        sys.exit(generate(sys.argv[2:]))
    # The other commands run in native code, where Python's handlers would never get a turn.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_core.run_cli([os.fsencode(arg) for arg in sys.argv[1:]]))


if __name__ == "__main__":
    main()
