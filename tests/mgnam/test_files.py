import signal
import stat
from pathlib import Path

import pytest

from mgnam.errors import InputError
from mgnam.files import Output, replacing, replacing_folder, starts_with

OURS = starts_with(rb"ours")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {str(file): file.read_text() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize(("held", "force"), [("", False), ("ours, older", False), ("data", True)])
def test_what_is_replaced_keeps_its_permissions(held, force):
    Path("out").write_text(held)
    Path("out").chmod(0o640)
    Output("out", OURS, force=force).write("ours")
    assert contents() == {"out": "ours"}
    assert stat.S_IMODE(Path("out").stat().st_mode) == 0o640


def test_another_file_is_kept_even_if_it_came_during_the_work():
    output = Output("out", OURS)
    Path("out").write_text("data")
    with pytest.raises(InputError, match="--force"):
        output.write("ours")
    assert contents() == {"out": "data"}


@pytest.mark.parametrize("name", ["table", "hard", "soft", "model/part", "model/new"])
def test_force_replaces_no_input_under_any_name(name):
    Path("model").mkdir()
    for file in ("table", "model/part"):
        Path(file).write_text("ours")
    Path("hard").hardlink_to("table")
    Path("soft").symlink_to("table")
    with pytest.raises(InputError, match="would replace the input"):
        Output(name, OURS, inputs=["table", "model"], force=True)


def test_a_stream_has_no_name_until_it_is_whole():
    with Output("new/out").stream() as stream:
        stream.write(b"rows")
        stream.flush()
        assert not list(Path().iterdir())
    assert contents() == {"new/out": "rows"}


def test_sigterm_leaves_the_old_file_and_no_part_of_the_new():
    Path("out").write_text("old")

    def write():
        with replacing(Path("out")) as aside:
            aside.write_text("rows")
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(SystemExit):
        write()
    assert contents() == {"out": "old"}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_folder_is_put_back_if_the_exchange_is_cut_short(monkeypatch):
    Path("model").mkdir()
    for name in "abc":
        Path("model", name).write_text("old")
    before, rename, calls = contents(), Path.rename, []

    def failing_at_last(source, target):
        calls.append(source)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return rename(source, target)

    def replace():
        with replacing_folder(Path("model"), "ab") as new:
            for name in "ab":
                (new / name).write_text("new")

    monkeypatch.setattr(Path, "rename", failing_at_last)
    with pytest.raises(KeyboardInterrupt):
        replace()
    assert contents() == before
    replace()
    assert contents() == {"model/a": "new", "model/b": "new", "model/c": "old"}
