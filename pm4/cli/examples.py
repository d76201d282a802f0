"""`pm4 examples`."""

from argparse import Namespace
from pathlib import Path

from pm4.cli import terminal
from pm4.cli.inputs import EXAMPLES
from pm4.support import files
from pm4.support.errors import InputError
from pm4.support.text import counted, listed


def run(options: Namespace) -> int:
    folder = Path(options.folder)
    contents = {folder / path.name: path.read_bytes() for path in sorted(Path(EXAMPLES).iterdir()) if path.is_file()}
    if changed := [path.name for path, data in contents.items() if path.exists() and path.read_bytes() != data]:
        raise InputError(f"{folder} has its own {listed(changed, 3)}, so nothing was written; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    files.write_all({str(path): data for path, data in contents.items() if not path.exists()})
    if options.json:
        terminal.show_json({"files": list(map(str, contents))})
    terminal.say(f"{folder} now has the {counted(len(contents), 'file')} of the examples")
    return 0
