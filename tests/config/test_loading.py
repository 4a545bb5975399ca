from pathlib import Path

import pytest

from stream_hmm import InputError, load_config

CONFIGS = sorted((Path(__file__).parents[2] / "configs").glob("*.toml"))


@pytest.fixture
def toml(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "team.toml").write_bytes(text.encode(encoding))
        return tmp_path / "team.toml"

    return write


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_every_shipped_config_loads(path, monkeypatch):
    if path.name == "production.toml":
        monkeypatch.setenv("STREAM_HMM_KAFKA__PASSWORD", "secret")
    config = load_config(path)
    assert config.model is None or config.model.suffix == ".json"
    assert config.settings.event_schema().key


def test_the_command_line_wins_over_the_environment_and_that_over_the_file(toml, monkeypatch):
    path = toml('monitor = "search"\nname = "file"\n[search]\nidle_timeout_s = 1\nemit = "all"')
    monkeypatch.setenv("STREAM_HMM_SEARCH__IDLE_TIMEOUT_S", "2")
    monkeypatch.setenv("STREAM_HMM_SEARCH__EMIT", "all")
    monkeypatch.setenv("STREAM_HMM_INPUT__FIELDS", '{"action": "Kind"}')
    config = load_config(path, name=None, settings={"emit": "alerts", "idle_timeout_s": None})
    assert (config.name, config.search.idle_timeout_s, config.search.emit) == ("file", 2, "alerts")
    assert config.input.fields == {"action": "Kind"}


def test_a_path_in_the_file_is_relative_to_the_file(toml, tmp_path):
    config = load_config(toml('monitor = "search"\nmodel = "models/ours.json"'))
    assert config.model == tmp_path / "models" / "ours.json"


def test_a_file_saved_on_windows_reads_the_same(toml):
    config = load_config(toml('monitor = "rumours"\r\nname = "desk"\r\n', "utf-8-sig"))
    assert (config.monitor, config.name) == ("rumours", "desk")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name = "x"', 'start with monitor = "rumours"'),
        ("monitor = search", r"not valid TOML.*line 1"),
        ('monitor = "custom"', r"needs a \[custom\] table"),
        ('monitor = "search"\n[search]\nidle_timeout = 5', r"did you mean search.idle_timeout_s\?"),
        ('monitor = "search"\nbootstrap = "x"', r"unknown key \(did you mean kafka.bootstrap\?"),
        ('monitor = "search"\n[search]\nidle_timeout_s = -5', "idle_timeout_s: .* greater than 0"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(toml, text, message):
    with pytest.raises(InputError, match=rf"team\.toml.*{message}"):
        load_config(toml(text))


def test_an_unknown_variable_is_named_without_its_value(monkeypatch):
    monkeypatch.setenv("STREAM_HMM_KAFKA__PASSWROD", "hunter2")
    with pytest.raises(InputError, match=r"STREAM_HMM_KAFKA__PASSWROD.*unknown key") as raised:
        load_config("search")
    assert "hunter2" not in str(raised.value)
