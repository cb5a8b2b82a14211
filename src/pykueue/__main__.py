"""`python -m pykueue`, the same as the `pykueue` command."""

from pykueue.cli import main

main(prog_name="pykueue")
