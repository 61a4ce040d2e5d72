"""Translation of user-visible text into the active language.

A template is a whole sentence or label with named placeholders, as `template_format` describes.
`scripts/update_catalogues.py` extracts the literal templates of these functions' calls.
"""

from stockmap.utils.locales import get_catalogue, get_translation
from stockmap.utils.template_format import format_template


def tr(template: str, /, **arguments: object) -> str:
    """Translate `template` and fill in its placeholders."""
    translation = get_translation(template)
    return format_template(translation, arguments) if arguments else translation


def tr_context(context: str, template: str, /, **arguments: object) -> str:
    """Like `tr`, for a `template` whose translation depends on `context`, such as "Close"."""
    translation = get_translation(template, context)
    return format_template(translation, arguments) if arguments else translation


def tr_plural(singular: str, plural: str, count: int, /, **arguments: object) -> str:
    """Like `tr`, with the form for `count`, which is also the `{count}` placeholder's value."""
    translation = get_catalogue().ngettext(singular, plural, int(count))
    return format_template(translation, {"count": count, **arguments})


def tr_noop(template: str) -> str:
    """Mark `template` for extraction and return it unchanged, to be passed to `tr` later."""
    return template
