"""The `bellmap` program that the wheel installs."""

import signal
import sys

from . import _core


def main() -> int:
    # The program handles Ctrl-C itself, so Python must not raise it again afterwards.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run(["bellmap", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
