import sys

from pm4.cli import start

sys.exit(start())
