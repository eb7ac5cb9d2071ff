"""Run `python -m ARGUMENTS...`, and kill this process group when standard input closes.

That happens when the parent dies, even by SIGKILL, so no server is left running without it.
"""

import os
import signal
import subprocess
import sys
import threading


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    # The server gets the group's signals too, and this ends when it does.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    sys.exit(subprocess.call([sys.executable, "-m", *sys.argv[1:]], stdin=subprocess.DEVNULL))
