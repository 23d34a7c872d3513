"""`python -m upfix`."""

from upfix.cli.app import main

main()
