import re
import shlex

import pytest
from click.testing import CliRunner

from stream_hmm.cli import main
from stream_hmm.formats import limits
from stream_hmm.formats.settings import FORMATS, InputSettings
from stream_hmm.stream.schema import MAX_ID_CHARACTERS, MAX_TEXT_CHARACTERS
from tests.formats.documented import COMMANDS, FILES, PAGE, ROOT
from tests.formats.reading import write


@pytest.mark.parametrize(("command", "shown"), COMMANDS, ids=[command for command, _ in COMMANDS])
def test_each_example_prints_what_the_page_shows(tmp_path, monkeypatch, command, shown):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    for name, content in FILES.items():
        write(tmp_path / name, content)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    result = CliRunner().invoke(main, shlex.split(command))
    printed = " ".join(result.stderr.split())
    assert [line for line in shown.splitlines() if line.removesuffix("...") not in printed] == []
    assert result.exit_code == ("Error:" in shown)


def test_every_format_has_an_example_and_every_setting_and_limit_is_stated():
    commands = " ".join(command for command, _ in COMMANDS)
    assert [name for name in FORMATS[1:] if not re.search(rf"(--format |\.){name}", commands)] == []
    assert [name for name in InputSettings.model_fields if f"| `{name}` |" not in PAGE] == []
    stated = [
        *(f"{size >> 20} MiB" for size in (limits.MAX_LINE_BYTES, limits.MAX_DOCUMENT_BYTES)),
        *(
            f"{count:,}"
            for count in (limits.MAX_NESTING, limits.MAX_FOLLOWED, limits.MAX_ROW_LINES)
        ),
        *(f"{count:,}" for count in (MAX_ID_CHARACTERS, MAX_TEXT_CHARACTERS)),
    ]
    assert [limit for limit in stated if f"| {limit} " not in PAGE] == []
