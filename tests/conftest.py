import json
import sys
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from pm4.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def of_kind(self, kind):
        return [record for record in self.records if record["kind"] == kind]


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as stop:
            status = stop.code
        sys.stdout.flush()
        return Result(status, *capsys.readouterr())

    return run
