"""Tests of the command line with Windows-style wildcards, pipes and file names, and on exit."""

import io
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from stockmap.cli import main
from stockmap.cli.options import expand_wildcards
from tests.factories.markets import write_market_files


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_market_files(tmp_path)


def run_cli(command_line):
    with pytest.raises(SystemExit) as exit_info:
        main(command_line.split())
    return exit_info.value.code


def test_wildcards_are_expanded_in_inputs_and_holdings(capsys):
    prices = pd.read_csv("prices.csv", index_col=0)
    prices.iloc[:, :25].to_csv("part1.csv")
    prices.iloc[:, 25:].to_csv("part2.csv")
    Path("held.csv").write_text("Ticker,Weight\nAAX,60%\nABX,40%\n")
    assert run_cli("suggest part?.csv --holdings he*.csv") == 0
    stdout = capsys.readouterr().out
    assert "40 stocks" in stdout
    assert "Portfolio of 2" in stdout


def test_wildcard_never_causes_file_to_be_overwritten(capsys):
    original_bytes = Path("prices.csv").read_bytes()
    assert run_cli("map pri*.csv --out prices.csv") == 1
    assert "also an input" in capsys.readouterr().err
    run_cli("map --out pri*.csv")
    assert Path("prices.csv").read_bytes() == original_bytes


def test_unmatched_wildcard_is_named_in_error(capsys):
    assert run_cli("map none*.csv --out m.csv") == 1
    assert "no file or folder none*.csv" in capsys.readouterr().err


def test_wildcards_treat_brackets_literally_and_skip_excel_lock_files():
    for name in ("b[1].xlsx", "b1.xlsx", "~$b1.xlsx"):
        Path(name).touch()
    assert expand_wildcards(["b[1].*"]) == ("b[1].xlsx",)
    assert expand_wildcards(["*.xlsx", "KO"]) == ("b1.xlsx", "b[1].xlsx", "KO")


def test_tilde_expands_to_home_directory(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert list(map(Path, expand_wildcards(["~/prices.csv"]))) == [tmp_path / "prices.csv"]


@pytest.mark.parametrize(("io_encoding", "expected"), [("", "삼성"), ("cp1252", "??")])
@pytest.mark.parametrize(("stream", "file_name"), [("stdout", "삼성.csv"), ("stderr", "삼성.txt")])
def test_pipes_use_utf_8_unless_pythonioencoding_is_set(
    monkeypatch, stream, file_name, io_encoding, expected
):
    Path("prices.csv").rename("삼성.csv")
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setenv("PYTHONIOENCODING", io_encoding)
    monkeypatch.setattr(sys, stream, pipe)
    run_cli(f"map {file_name} --out m.csv")
    assert expected.encode() in pipe.buffer.getvalue()


def test_windows_device_names_are_parsed_as_tickers(yahoo):
    tickers = ["AUX", "NUL", "COM1", "CON.DE", "PRN"]
    for ticker in tickers:
        yahoo.add_stock(ticker)
        if sys.platform != "win32":  # On Windows, these devices exist in every directory.
            Path(ticker).symlink_to(os.devnull)
    Path("all.csv").write_text("an earlier run's")
    assert run_cli(f"fetch {' '.join(tickers)} --holdings NUL --out all.csv") == 0
    assert sorted(pd.read_csv("all.csv", index_col=0)) == sorted(tickers)


def test_read_only_output_is_rejected_before_download(yahoo, capsys):
    Path("prices.csv").chmod(0o444)
    assert run_cli("fetch KO --out prices.csv") == 1
    assert "it is read-only" in capsys.readouterr().err
    assert not yahoo.request_log


def test_keyboard_interrupt_exits_silently_but_eof_error_is_reported(monkeypatch, capsys):
    def run_with_error(error):
        monkeypatch.setattr("stockmap.cli.fetch.load_document", Mock(side_effect=error))
        main(["fetch", "KO", "--offline"])

    with pytest.raises(SystemExit, match="130"):
        run_with_error(KeyboardInterrupt)
    assert not capsys.readouterr().err.strip()
    with pytest.raises(SystemExit):
        run_with_error(EOFError)
    assert "Something went wrong (EOFError)" in capsys.readouterr().err


def test_process_exit_flushes_output_and_runs_atexit_handlers(tmp_path):
    script = """
import atexit, sys
from stockmap.cli import main, output
print_line = output.print_line
output.print_line = lambda text: (print_line(text), atexit.register(print, "cleaned up"))
main()
"""
    command = [sys.executable, "-c", script, "map", "--out", "m.csv", "--offline"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    stdout = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert "nearest neighbours" in stdout
    assert stdout.endswith("cleaned up\n")
    assert (tmp_path / "m.csv").read_text().endswith("\n")
