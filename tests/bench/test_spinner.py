import io
import sys

import pytest

from mgnam_bench.cli import main
from mgnam_bench.spinner import working


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def on_terminal(monkeypatch):
    """Makes standard error a terminal and standard output a pipe, and gives both."""

    def switch():
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", Terminal())
        monkeypatch.setattr(sys, "stdout", io.StringIO())
        return sys.stderr, sys.stdout

    return switch


def test_an_inner_step_gives_way_to_the_outer_and_a_pipe_keeps_its_lines(on_terminal):
    terminal, pipe = on_terminal()
    with working("Outer [b]"), working("Inner"):
        print("a result")
    shown = terminal.getvalue()
    assert shown.index("Outer [b]") < shown.index("Inner") < shown.rindex("Outer [b]")
    assert pipe.getvalue() == "a result\n"


def test_a_command_names_its_steps_only_on_a_terminal(on_terminal, cli, monkeypatch):
    logged = cli("check", "demo")
    assert logged.stderr == ""
    terminal, pipe = on_terminal()
    monkeypatch.setattr(sys, "argv", logged.args)
    with pytest.raises(SystemExit, match="0"):
        main()
    assert "Reading the table" in terminal.getvalue()
    assert "Checking the table" in terminal.getvalue()
    assert pipe.getvalue() == logged.stdout
