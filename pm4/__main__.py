import sys

from pm4.cli import main

sys.exit(main())
