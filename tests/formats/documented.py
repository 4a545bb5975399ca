"""The examples in docs/formats.md: files, each named on the line above it, and commands."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"^`([\w./-]+)`:\n\n```\w*\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))
COMMANDS = re.findall(r"^\$ stream-hmm (.*)\n((?:[^$`].*\n)*)", PAGE, re.MULTILINE)
