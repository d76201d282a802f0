"""The drivers that pm4 models, and which of them a dump comes from."""

import dataclasses
import re
from collections.abc import Collection, Mapping
from typing import Any

from pm4.radv.driver import Driver
from pm4.radv.v25_0 import RADV_25_0
from pm4.radv.v26_1 import RADV_26_1
from pm4.radv.v26_2 import RADV_26_2
from pm4.support.errors import InputError, require_text

DRIVERS = {driver.name: driver for driver in (RADV_25_0, RADV_26_2)}
DEFAULT_DRIVER = RADV_25_0
_SWITCHED_OFF = {
    "nofmask": "uses_fmask",
    "nofastclears": "uses_fast_clears",
    "nobinning": "uses_binning",
    "nongg": "prefers_ngg",
    "syncshaders": "overlaps_launches",
}


def as_driver(given: Driver | str) -> Driver:
    """The driver that a user names, by its series or its release."""
    if isinstance(given, Driver):
        return given
    require_text(given, "a driver")
    if found := DRIVERS.get(".".join(given.split(".")[:2])):
        return found
    raise InputError(f"pm4 does not model RADV {given}; the choices are {', '.join(DRIVERS)}")


def mesa_series(description: str | None) -> str | None:
    """The first two numbers of the version in a driver's description of itself, such as `25.0`."""
    found = re.search(r"Mesa (\d+\.\d+)", description or "")
    return found[1] if found else None


def is_modelled(description: str | None) -> bool:
    """Whether pm4 models this very driver. One that does not give its version is taken to be modelled."""
    return mesa_series(description) in (None, *DRIVERS)


def nearest_driver(description: str | None) -> Driver:
    """The driver that was released closest to this one, of those that pm4 knows at least by their effects."""

    def quarter(series: str) -> int:  # Mesa has four series a year.
        year, number = map(int, series.split("."))
        return 4 * year + number

    series = mesa_series(description) or DEFAULT_DRIVER.name
    known = DRIVERS | {"26.1": RADV_26_1}
    return known[min(known, key=lambda name: abs(quarter(name) - quarter(series)))]


def radv_settings(variables: Mapping[str, str]) -> list[str]:
    """The words of the variables that change what RADV does."""
    given = ",".join(variables.get(name, "") for name in ("RADV_DEBUG", "RADV_PERFTEST", "RADV_EXPERIMENTAL"))
    return sorted(set(re.findall(r"\w+", given)))


def with_settings(driver: Driver, settings: Collection[str]) -> Driver:
    """The driver as it behaves under some of `radv_settings`. Most of them show in the facts instead."""
    changes: dict[str, Any] = {name: False for setting, name in _SWITCHED_OFF.items() if setting in settings}
    return dataclasses.replace(driver, **changes) if changes else driver
