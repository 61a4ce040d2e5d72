"""Import brokers' files that have labels, and count the right readings, questions and wrong ones.

`tests/broker_import/labelled_files.py` describes the labels.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[2]))  # makes the tests' helpers importable

from tests.broker_import.labelled_files import evaluate_file
from tests.broker_import.unknown_words import iter_variants, write_variant

STATUSES = ("right", "question", "wrong")


def iter_variant_paths(paths: list[Path], output_directory: Path) -> Iterator[tuple[str, Path]]:
    """Yield a name and a path for each variant of those `paths` that are read right."""
    for path in paths:
        if evaluate_file(path)[0] == "right":
            for word, text in iter_variants(path):
                yield f"{path.name} without {word!r}", write_variant(path, text, output_directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="files; labels among them are skipped")
    parser.add_argument(
        "--unknown-words",
        action="store_true",
        help="import the variants of each file in which one heading or transaction type is unknown",
    )
    arguments = parser.parse_args()
    paths = [path for path in arguments.paths if path.suffix != ".json"]
    counts = Counter()
    with TemporaryDirectory() as directory:
        os.environ["STOCKMAP_HOME"] = directory  # excludes the user's saved answers
        cases = ((path.name, path) for path in paths)
        if arguments.unknown_words:
            cases = iter_variant_paths(paths, Path(directory))
        for name, path in cases:
            status, detail = evaluate_file(path)
            counts[status] += 1
            if detail:
                print(f"{name}, {status}: {detail}")
    print(", ".join(f"{status}: {counts[status]}" for status in STATUSES), "of", counts.total())


if __name__ == "__main__":
    main()
