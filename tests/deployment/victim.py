"""The command line. If its first argument is SIGNAL@PHASE, it sends itself that signal there."""

import os
import signal
import sys
import time

from hushfit.cli import main


def plant(name, phase):
    from hushfit.actors.net.session import NetworkSession
    from hushfit.actors.net.tls.rendezvous import Rendezvous
    from hushfit.actors.net.transport import NetworkTransport

    owner, method, is_due = {
        "greeting": (Rendezvous, "_greet", lambda *_: True),
        "goodbye": (NetworkSession, "_finish", lambda *_: True),
    }.get(phase, (NetworkTransport, "send", lambda _, receiver, frame: phase in frame.path))
    original = getattr(owner, method)

    def strike(*arguments):
        if is_due(*arguments):
            os.kill(os.getpid(), signal.Signals[name])
            time.sleep(600)  # so the signal meets a party whose event loop is busy
        return original(*arguments)

    setattr(owner, method, strike)


if fault := sys.argv.pop(1):
    plant(*fault.split("@"))
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
main()
