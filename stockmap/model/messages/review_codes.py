"""Messages of the import review."""

from stockmap.model.messages.message import MessageCode, Plural


class ReviewCode(MessageCode):
    """Each member is a message code with its English template."""

    # The result of an import
    ROWS_CHECKED = Plural(
        "{count:,} of {total:,} row; {check}", "{count:,} of {total:,} rows; {check}", "total"
    )
    FILES_CHECKED = "{count:,} of {total:,} rows in {file_count} files; {check}"
    IMPORT_RESULT = "Holdings: {result}."
    CHECKS_PASSED = "Checked: {checks:commas}."
    CHECK_NOTHING = "nothing could be checked"
    CHECK_EACH_FILE = "the figures in each file add up"
    CHECK_SOME_FILES = "{count} of the files could not be checked"
    CHECK_UNRESOLVED = "{count:,} unresolved"
    CHECK_SKIPPED = "{count:,} skipped by you"
    FILES_UNCHECKED = "No arithmetic confirms {files}, so compare the result with your statement."
    FILE_READ = "From {file}."
    HISTORY_PERIOD = "The trades run from {first:yMMM} to {last:yMMM}."
    HISTORY_MONTH = "The trades are of {month:yMMM}."
    CLICK_TO_MATCH = "Click a holding to change its ticker."
    NOTHING_CHANGED = "Nothing has changed since the last import."
    SEARCHING_YAHOO = "Searching Yahoo for: {queries:commas}."

    # Notes on holdings
    HOLDING_UNLISTED = "Unlisted fund, at its stated value"
    HOLDING_PROXIED = "Keeps its value; proxy {ticker}"
    HOLDING_OTHER_ASSET = "{kind:term}, outside the map"
    HOLDING_SHORT = "Short position, outside the map"
    HOLDING_EDITED = "Includes your edits and orders"
    HOLDING_PRICE_FITS = "{reason}; the price fits"
    HOLDING_SPLIT = "{reason}; adjusted for a split"
    HOLDING_COMBINED = "Counted in the row above"
    HOLDING_NOT_IN_FILES = "Kept from before"
