"""The form of the generated JSON tables: an entry a line, so that a change reads well in a diff."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def write_tables(path: Path, tables: Mapping[str, Mapping[str, Any]]) -> None:
    sections = [
        f'"{title}": {{\n' + ",\n".join(f' "{key}": {json.dumps(value)}' for key, value in table.items()) + "\n}"
        for title, table in tables.items()
    ]
    path.write_text("{\n" + ",\n".join(sections) + "\n}\n")
