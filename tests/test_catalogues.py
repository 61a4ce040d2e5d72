"""The translation catalogues are complete, current and compiled."""

import ast
from pathlib import Path

import pytest
from babel.messages.catalog import Catalog

import stockmap
from scripts.update_catalogues import (
    TRANSLATED_LANGUAGES,
    compile_catalogue,
    find_problems,
    get_catalogue_path,
    read_catalogue,
)

TRANSLATING_FUNCTIONS = {"tr", "tr_context", "tr_plural"}
SOURCE_PATHS = sorted(Path(stockmap.__file__).parent.rglob("*.py"))


@pytest.mark.parametrize("language", TRANSLATED_LANGUAGES)
def test_catalogue_matches_source(language, message_template):
    catalogue = read_catalogue(language)
    assert list(find_problems(catalogue, message_template)) == []
    compiled_bytes = get_catalogue_path(language).with_suffix(".mo").read_bytes()
    assert compiled_bytes == compile_catalogue(catalogue), "Run scripts/update_catalogues.py."


@pytest.mark.parametrize(
    ("source", "translation", "expected_problem"),
    [
        ("Buy {ticker}", "{ticker} kaufen", None),
        ("Buy {ticker}", "", "missing"),
        ("Buy {ticker}", "{symbol} kaufen", "mismatched"),
        ("Buy {ticker}", "{ticker kaufen", "mismatched"),
        ("Up {change:.1%}", "Plus {change:.0%}", "mismatched"),
        (("One stock", "{count} stocks"), ("Eine Aktie", "{count} Aktien"), None),
        (("One stock", "{count} stocks"), ("Eine Aktie", "Aktien"), "mismatched"),
        (("One stock", "{count} stocks"), ("Eine Aktie", ""), "missing"),
    ],
)
def test_faulty_translation_is_reported(source, translation, expected_problem):
    template, catalogue = Catalog(), Catalog("de")
    template.add(source)
    catalogue.add(source, translation)
    problems = [problem.split()[0].rstrip(":") for problem in find_problems(catalogue, template)]
    assert problems == ([expected_problem] if expected_problem else [])


def test_translation_without_source_is_stale():
    catalogue = Catalog("de")
    catalogue.add("Sell", "Verkaufen")
    assert list(find_problems(catalogue, Catalog())) == ["stale: 'Sell'"]


def find_translation_calls(node, is_in_function=False):
    """Yield each call that translates under `node`, and whether a function body contains it."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in TRANSLATING_FUNCTIONS:
        yield node, is_in_function
    is_function = isinstance(node, ast.FunctionDef | ast.Lambda)
    for name, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                is_body = is_function and name == "body"
                yield from find_translation_calls(child, is_in_function or is_body)


def test_templates_are_whole_and_translated_after_import():
    faulty_calls = [
        f"{path.name}:{call.lineno}"
        for path in SOURCE_PATHS
        for call, is_in_function in find_translation_calls(ast.parse(path.read_text("utf-8")))
        if not is_in_function or isinstance(call.args[0], ast.JoinedStr | ast.BinOp)
    ]
    assert faulty_calls == []
