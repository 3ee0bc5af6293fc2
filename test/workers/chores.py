"""Jobs for the pools' tests, in a module that a worker can import quickly."""

import os
import signal
import time
from pathlib import Path

from twinloop_types.errors import InputError


class PickyError(InputError):
    def __init__(self, number, why):
        super().__init__(f"{number} is {why}.")
        self.number = number


def square(number):
    """The first is the slowest."""
    time.sleep(0.2 * (number == 0))
    if number < 0:
        raise PickyError(number, "negative")
    return number**2


def dying(folder, deaths, number):
    """Notes each run. Job 1 kills its worker, so many times."""
    with (log := Path(folder, str(number))).open("a") as file:
        file.write("x")
    if number == 1 and len(log.read_text()) <= deaths:
        os.kill(os.getpid(), signal.SIGKILL)
    return number


def endless(folder, number):
    Path(folder, str(os.getpid())).touch()
    time.sleep(600)


def deserted_relay(pipe, host, port):
    """Of a cluster whose only node goes once it has a job."""
    pipe.send(("cpus", 1))
    pipe.recv()
    while not pipe.poll(0.05):
        pipe.send(("cpus", 0))


def silent_relay(pipe, host, port):
    pipe.recv()
