"""`python -m stockmap`."""

from stockmap.cli import main

main()
