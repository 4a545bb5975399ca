import json

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator as Validator

from stream_hmm import InputError, load_config
from stream_hmm.cli import main
from stream_hmm.runtime.json_schemas import json_schemas

POST = {"thread_id": "t", "id": "p", "created_at": "2024-01-01T00:00:00Z", "text": "a"}


def printed(*arguments):
    return json.loads(CliRunner().invoke(main, ["schema", *arguments]).stdout)


@pytest.mark.parametrize("monitor", ["rumours", "search"])
def test_real_outputs_fit_their_schemas_and_no_other(monitor, sample_outputs):
    schemas = printed(monitor)
    for schema in schemas.values():
        Validator.check_schema(schema)
    for name, output in {output["type"]: output for output in sample_outputs[monitor]}.items():
        fitting = {each for each, schema in schemas.items() if Validator(schema).is_valid(output)}
        assert fitting - {"input"} == {"output", name}
        assert output.keys() == schemas[name]["properties"].keys()


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"id": 2**63, "created_at": 1_700_000_000, "unknown": []},
        {"text": None, "stance": "deny"},
        {"text": None},
        {"thread_id": ""},
        {"id": None},
        {"user": {"followers": "many"}},
    ],
)
def test_the_input_schema_agrees_with_the_monitor(change):
    config = load_config("rumours")
    try:
        accepted = bool(config.settings.event_schema().read(POST | change))
    except InputError:
        accepted = False
    assert Validator(json_schemas(config)["input"]).is_valid(POST | change) == accepted


def test_inherited_fields_keep_their_descriptions():
    assert "fingerprint" in printed("rumours", "rumour.flag")["properties"]["model"]["description"]


def test_a_custom_monitor_has_schemas_too(tmp_path):
    (file := tmp_path / "shop.toml").write_text('monitor = "custom"\n[custom]\n')
    schemas = printed(str(file))
    assert schemas["input"]["required"] == ["session_id", "timestamp", "action"]
    assert len(schemas["custom.closed"]["anyOf"]) == 2


def test_an_unknown_name_is_answered_with_the_known_ones():
    assert "there are input, output" in CliRunner().invoke(main, ["schema", "search", "x"]).stderr
