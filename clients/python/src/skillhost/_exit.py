"""Stops whatever is still running when the process exits or gets SIGTERM."""

import atexit
import os
import signal
import threading
from typing import Protocol


class Stoppable(Protocol):
    #: Whether the program is waiting for it to stop, and so will end by itself.
    _awaited: bool
    _stopping: threading.Event

    def stop(self) -> None: ...


_running: set[Stoppable] = set()


def watch(service: Stoppable) -> None:
    _running.add(service)
    catch_sigterm()


def forget(service: Stoppable) -> None:
    _running.discard(service)


def catch_sigterm() -> None:
    """A program's own handler is left alone: the exit that it leads to stops everything."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if on_main_thread and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _on_sigterm)


def _stop_all() -> None:
    services = list(_running)
    for service in services:
        service._stopping.set()
    for service in services:
        service.stop()


def _on_sigterm(*_: object) -> None:
    # A second SIGTERM ends the process at once.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ends_by_itself = any(service._awaited for service in list(_running))

    def leave() -> None:
        _stop_all()
        if not ends_by_itself:
            os.kill(os.getpid(), signal.SIGTERM)

    # Not on this thread, whose event loop or locks the running tasks may need.
    threading.Thread(target=leave, name="skillhost-sigterm").start()


def _disown() -> None:
    """A forked child must not unregister its parent's nodes."""
    _running.clear()
    if signal.getsignal(signal.SIGTERM) is _on_sigterm:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


atexit.register(_stop_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
