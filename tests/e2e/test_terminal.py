"""What a person at a terminal is shown and asked."""

import os
import pty
import select
import subprocess

import pytest

from tests.support import PATIENCE_S
from tests.support.cli import EXECUTABLE

pytestmark = pytest.mark.local
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


def at_a_terminal(cli, arguments, answer):
    """Returns the exit status and all that was shown."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [EXECUTABLE, *arguments],
        env=cli.environment | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    )
    os.close(theirs)
    os.write(ours, answer)
    shown = b""
    try:
        while select.select([ours], [], [], PATIENCE_S)[0] and (more := os.read(ours, 4096)):
            shown += more
    except OSError:  # Linux's way to say that the other end has closed.
        pass
    finally:
        os.close(ours)
    return process.wait(PATIENCE_S), shown.decode()


def test_up_shows_the_plan_asks_and_follows_live(project, proxy, cli, stack_of):
    arguments = ["up", "web", *stack_of("on-port.yaml").goal()]
    status, shown = at_a_terminal(cli, arguments, b"n\n")
    assert (status, proxy.writes) == (1, [])
    assert (
        shown.index("3 to create") < shown.index("Go ahead?") < shown.index("nothing was changed")
    )

    status, shown = at_a_terminal(cli, arguments, b"y\n")
    assert status == 0, shown
    assert project.inventory().one("server")["status"] == "ACTIVE"
    assert shown.index(HIDE_CURSOR) < shown.rindex(SHOW_CURSOR)
    assert "CREATE_COMPLETE" in shown


def test_a_pipe_gets_plain_lines(stack_of):
    assert "\x1b" not in stack_of("on-port.yaml").up().output
