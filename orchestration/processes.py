"""Starts Dagster's processes, and leaves none of them behind."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cogspan.errors import InputError, Problem

_SECONDS_TO_STOP = 8


def require_free_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(Problem(f"port {port}", f"it is not free ({error.strerror})", "pass another --port")) from None


def run_process_group(command: list[str], environment: Mapping[str, str], folder: Path) -> int:
    """Wait for a command, or for a signal to stop. Its children outlive a signal to it alone, so its group gets one."""
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for stop in stops:
        signal.signal(stop, signal.default_int_handler)
    leader = subprocess.Popen(command, env=environment, cwd=folder, start_new_session=True)
    try:
        return leader.wait()
    except KeyboardInterrupt:
        return 0
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        with suppress(ProcessLookupError):
            os.killpg(leader.pid, signal.SIGTERM)
            deadline = time.monotonic() + _SECONDS_TO_STOP
            while time.monotonic() < deadline:
                leader.poll()
                os.killpg(leader.pid, 0)
                time.sleep(0.1)
            os.killpg(leader.pid, signal.SIGKILL)
