"""Bring each language's catalogue up to date with the source, and compile it.

Usage: python scripts/update_catalogues.py [LANGUAGE...]

A language in `LANGUAGE_NAMES` that has no catalogue gets an empty one. The exit status is 1 while
any translation is missing, stale or has the wrong placeholders.
"""

import ast
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from string import Formatter

from babel.messages.catalog import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

import stockmap
from stockmap.model.messages.message import MessageCode, Plural
from stockmap.utils.locales import DOMAIN, LANGUAGE_NAMES, SOURCE_LANGUAGE, get_catalogue_directory

TRANSLATED_LANGUAGES = [language for language in LANGUAGE_NAMES if language != SOURCE_LANGUAGE]
_TRANSLATOR = "A language model"
# The meaning of each function's leading arguments.
_PARAMETERS_BY_FUNCTION = {
    "tr": ("text",),
    "tr_noop": ("text",),
    "tr_plural": ("text", "plural"),
    "tr_context": ("context", "text"),
    "get_translation": ("text", "context"),
    "ngettext": ("text", "plural"),
}


def extract_template() -> Catalog:
    """Return a catalogue of every translatable text in the source, without translations."""
    template = Catalog(project=DOMAIN, charset="utf-8")
    package_directory = Path(stockmap.__file__).parent
    for path in sorted(package_directory.rglob("*.py")):
        _extract_module(path, path.relative_to(package_directory).as_posix(), template)
    for code_enum in MessageCode.__subclasses__():
        file_name = code_enum.__module__.removeprefix("stockmap.").replace(".", "/") + ".py"
        for name, member in code_enum.__members__.items():
            source = member.template
            text = (source.singular, source.plural) if isinstance(source, Plural) else source
            template.add(text, locations=[(file_name, None)], auto_comments=[name])
    for message in template:
        message.flags = set()  # Babel mistakes a percent sign for a printf placeholder
    return template


def _extract_module(path: Path, file_name: str, template: Catalog) -> None:
    """Add the literal arguments of the translation calls in `path` to `template`.

    Babel's own extractor reads tokens, and misses calls that are nested in other calls' arguments.
    """
    source = path.read_text("utf-8")
    lines = source.splitlines()
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        function_name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
        parameters = _PARAMETERS_BY_FUNCTION.get(function_name, ())
        literals = {
            parameter: argument.value
            for parameter, argument in zip(parameters, call.args, strict=False)
            if isinstance(argument, ast.Constant)
        }
        if text := literals.get("text"):
            nearby_text = "\n".join(lines[max(0, call.lineno - 2) : call.args[0].lineno])
            template.add(
                (text, literals["plural"]) if "plural" in literals else text,
                locations=[(file_name, None)],
                auto_comments=re.findall("# Translators: (.*)", nearby_text),
                context=literals.get("context"),
            )


def get_catalogue_path(language: str) -> Path:
    """Return the path of the editable catalogue of `language`."""
    return get_catalogue_directory() / language / "LC_MESSAGES" / f"{DOMAIN}.po"


def read_catalogue(language: str) -> Catalog:
    """Return the catalogue of `language`, which is empty if it has no file."""
    path = get_catalogue_path(language)
    if not path.exists():
        return Catalog(language, DOMAIN, header_comment="", project=DOMAIN, fuzzy=False)
    with path.open("rb") as file:
        return read_po(file, language, abort_invalid=True)


def compile_catalogue(catalogue: Catalog) -> bytes:
    """Return `catalogue` in gettext's binary format."""
    buffer = io.BytesIO()
    write_mo(buffer, catalogue)
    return buffer.getvalue()


def find_problems(catalogue: Catalog, template: Catalog) -> Iterator[str]:
    """Yield a description of each missing, stale or mismatched translation in `catalogue`."""
    for message in catalogue:
        source = template.get(message.id, message.context)
        if message.id and (source is None or source.id != message.id):
            yield f"stale: {message.id!r}"
    for source in template:
        if not source.id:
            continue
        message = catalogue.get(source.id, source.context)
        if message is None or message.fuzzy or not all(_get_forms(message.string)):
            yield f"missing: {source.id!r}"
        elif not _has_matching_placeholders(message, catalogue.num_plurals):
            yield f"mismatched placeholders: {source.id!r}"


def _has_matching_placeholders(message: Message, form_count: int) -> bool:
    forms = _get_forms(message.string)
    sources = _get_forms(message.id)
    if len(forms) != (form_count if message.pluralizable else 1):
        return False
    # A singular may omit its count, as in "one stock".
    required, allowed = _get_placeholders(sources[0]), _get_placeholders(sources[-1])
    try:
        *first_forms, last_form = map(_get_placeholders, forms)
    except ValueError:  # an unbalanced brace
        return False
    return last_form == allowed and all(required <= form <= allowed for form in first_forms)


def _get_forms(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    return list(text) if isinstance(text, tuple | list) else [text or ""]


def _get_placeholders(text: str) -> set[tuple[str, str | None, str | None]]:
    return {field[1:] for field in Formatter().parse(text) if field[1] is not None}


def update_catalogue(language: str, template: Catalog) -> list[str]:
    """Merge `template` into the catalogue of `language`, compile it, and return its problems."""
    catalogue = read_catalogue(language)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    for message in catalogue:
        message.flags &= {"fuzzy"}
    # Babel would otherwise write placeholders, and a revision date that changes on every run.
    catalogue.version = "1"
    catalogue.msgid_bugs_address = catalogue.language_team = ""
    catalogue.last_translator = _TRANSLATOR
    catalogue.revision_date = catalogue.creation_date
    path = get_catalogue_path(language)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        write_po(file, catalogue, width=0, ignore_obsolete=True, include_lineno=False)
    catalogue = read_catalogue(language)
    path.with_suffix(".mo").write_bytes(compile_catalogue(catalogue))
    return list(find_problems(catalogue, template))


def main() -> None:
    """Update the languages named on the command line, or all of them."""
    template = extract_template()
    problem_count = 0
    for language in sys.argv[1:] or TRANSLATED_LANGUAGES:
        problems = update_catalogue(language, template)
        print(f"{language}: {len(template):,} messages, {len(problems):,} problems")
        print(*(f"  {problem}\n" for problem in problems[:20]), sep="", end="")
        problem_count += len(problems)
    sys.exit(problem_count > 0)


if __name__ == "__main__":
    main()
