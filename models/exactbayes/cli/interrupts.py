"""Make Ctrl-C end the command, even inside libraries that catch it and carry on."""

import os
import signal
import sys
import threading

INTERRUPTED = 130
EXIT_TIMEOUT = 1.0  # seconds in which to clean up
SHOW_CURSOR = "\x1b[?25h\n"


def stop_on_interrupt() -> threading.Event:
    """Return a flag that is set once Ctrl-C has been pressed."""
    pressed = threading.Event()

    def exit_now() -> None:
        print(SHOW_CURSOR if sys.stderr.isatty() else "", end="", file=sys.stderr, flush=True)
        os._exit(INTERRUPTED)

    def handle(*_: object) -> None:
        pressed.set()
        sys.unraisablehook = lambda _: None  # it may be raised in a callback from compiled code
        deadline = threading.Timer(EXIT_TIMEOUT, exit_now)
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle)
    return pressed
