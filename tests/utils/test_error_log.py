"""Tests for the error log and its exclusion of private data."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap.cli import main
from stockmap.utils import error_log
from stockmap.utils.errors import InputError

PRIVATE_VALUES = ("NVDA", "4321.5", "U7654321", "my pension", "김민수")
TICKER, SHARES, ACCOUNT, FILE, USER = PRIVATE_VALUES


def run_and_read_log(function):
    try:
        function()
    except Exception as error:
        error_log.log_error(error)
    return error_log.read_log()


def raise_error(error, cause=None):
    raise error from cause


def raise_with_note():
    error = RuntimeError()
    error.add_note(ACCOUNT)
    raise error


def raise_while_handling():
    try:
        float(f"{SHARES} shares")
    except ValueError:
        {}[TICKER]


def raise_in_user_script():
    exec(compile("1 / 0", f"/home/{USER}/{FILE}.py", "exec"), {})


ERROR_TRIGGERS = {
    "KeyError": lambda: pd.Series({"KO": 1})[TICKER],
    "AttributeError": lambda: getattr(pd.DataFrame(), TICKER),
    "FileNotFoundError": lambda: Path(USER, f"{FILE}.csv").read_text(),
    "UnicodeEncodeError": lambda: USER.encode("ascii"),
    "SyntaxError": lambda: compile(f"{ACCOUNT} {TICKER}", FILE, "exec"),
    "OSError": lambda: raise_error(OSError(ACCOUNT, FILE)),
    "InputError": lambda: raise_error(TypeError(SHARES), InputError(f"{FILE} has {TICKER} twice")),
    "IndexError": lambda: raise_error(ExceptionGroup(ACCOUNT, [IndexError(TICKER)])),
    "RuntimeError": raise_with_note,
    "TypeError": lambda: abs("NVDA"),
    "ValueError": raise_while_handling,
    "ZeroDivisionError": raise_in_user_script,
}


@pytest.mark.parametrize("error_name", ERROR_TRIGGERS)
def test_log_has_error_type_and_no_private_data(error_name):
    text = run_and_read_log(ERROR_TRIGGERS[error_name])
    assert error_name in text and "in run_and_read_log" in text
    paths = (Path(__file__).parent, sys.prefix, Path.home())
    assert not [value for value in map(str, (*PRIVATE_VALUES, *paths)) if value in text]


@given(st.text(), st.sampled_from([ValueError, KeyError, OSError, ImportError, InputError]))
def test_runtime_message_does_not_affect_log(error_message, error_type):
    def get_log_entry(message):
        return run_and_read_log(lambda: raise_error(error_type(message))).rpartition(" ==\n")[2]

    assert get_log_entry(error_message) == get_log_entry("")


def test_literal_message_and_versions_are_logged():
    def raise_literal_message():
        raise ValueError("the rows are " + "not square")

    text = run_and_read_log(raise_literal_message)
    assert "ValueError: the rows are not square" in text
    assert f"pandas {pd.__version__}" in text and "stockmap 0." in text and "Python 3." in text


def test_log_size_is_bounded_and_latest_entry_is_kept(monkeypatch):
    monkeypatch.setattr(error_log, "MAX_LOG_BYTES", 8000)

    def recurse_forever():
        recurse_forever()

    assert len(run_and_read_log(recurse_forever)) < 8000
    for number in range(60):
        text = run_and_read_log(lambda n=number: raise_error(type(f"Fault{n}", (Exception,), {})()))
    assert "Fault59" in text
    assert sum(file.stat().st_size for file in error_log.get_log_path().parent.iterdir()) <= 16_000


def test_repeated_error_is_logged_once():
    assert [run_and_read_log(raise_with_note) for _ in range(3)][-1].count("RuntimeError") == 1


def test_unwritable_log_does_not_raise(home_directory):
    home_directory.write_text("a file where the folder should be")
    assert "could not be logged" in error_log.log_error(KeyError())


def test_uncaught_errors_are_logged_on_all_threads_and_hooks_are_restored():
    hooks = (sys.excepthook, threading.excepthook)
    messages = []
    with pytest.raises(SystemExit, match="1"), error_log.log_uncaught_errors(messages.append):
        thread = threading.Thread(target=raise_with_note)
        thread.start()
        thread.join()
        raise_while_handling()
    assert "(RuntimeError)" in messages[0] and "(KeyError)" in messages[1]
    assert (
        str(error_log.get_log_path()) in messages[0]
        and "in raise_with_note" in error_log.read_log()
    )
    assert (sys.excepthook, threading.excepthook) == hooks


def test_cli_prints_one_line_and_logs_error(monkeypatch, capsys):
    monkeypatch.setattr("stockmap.cli.fetch.load_document", lambda *_: raise_while_handling())
    with pytest.raises(SystemExit, match="1"):
        main(["fetch", TICKER])
    (stderr_line,) = capsys.readouterr().err.splitlines()
    assert (
        stderr_line.startswith("stockmap: Something went wrong")
        and str(error_log.get_log_path()) in stderr_line
    )
    assert "stockmap.cli.fetch, line" in error_log.read_log() and TICKER not in error_log.read_log()


def test_crash_is_logged_by_next_run_without_paths(tmp_path):
    (tmp_path / "jo-bloggs").mkdir()
    script = tmp_path / "jo-bloggs" / "run.py"
    script.write_text(
        "import os, sys\n"
        "from stockmap.utils import error_log\n"
        "sys.stdout = sys.stderr = None\n"
        "with error_log.log_uncaught_errors():\n"
        "    sys.argv[1:] and os.abort()\n"
    )
    environment = {
        name: value for name, value in os.environ.items() if name != "PYTHONFAULTHANDLER"
    }
    for arguments in (["crash"], [], []):
        process = subprocess.run(
            [sys.executable, script, *arguments], env=environment, cwd=tmp_path
        )
        assert bool(process.returncode) == bool(arguments)
    text = error_log.read_log()
    assert text.count("An earlier run crashed.\nFatal Python error: Aborted") == 1
    assert "run.py, line 5 in <module>" in text and "jo-bloggs" not in text
