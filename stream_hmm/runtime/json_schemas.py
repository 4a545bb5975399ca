"""JSON Schemas of a monitor's input and outputs, from the `TypedDict`s that declare them."""

import ast
import inspect
from contextlib import suppress
from itertools import pairwise
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import TypedDictSchema
from typing_extensions import is_typeddict

from stream_hmm.config.document import Config
from stream_hmm.runtime.output_types import OUTPUTS, output_types
from stream_hmm.stream.schema import Schema

JsonSchema = dict[str, Any]
_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def json_schemas(config: Config) -> dict[str, JsonSchema]:
    """`input`, `output` (any of them), and one for each type of output."""
    outputs = {"output": OUTPUTS[config.monitor], **output_types(config.monitor)}
    schemas = {"input": _input_schema(config.settings.event_schema())}
    schemas |= {name: _schema_of(hint) for name, hint in outputs.items()}
    return {name: _DIALECT | schema for name, schema in schemas.items()}


def _input_schema(schema: Schema) -> JsonSchema:
    """Adds what the readers allow or demand beyond the declared types."""
    document = _schema_of(schema.event_type)
    numeric = {"id": "integer", "time": "number"}
    for field in schema.fields:
        if field.required and field.kind in numeric:
            document["properties"][field.name]["type"] = ["string", numeric[field.kind]]
    if schema.one_of:
        document["anyOf"] = [
            {"required": [name], "properties": {name: {"not": {"type": "null"}}}}
            for name in schema.one_of
        ]
    return document


def _schema_of(hint: Any) -> JsonSchema:
    return TypeAdapter(hint).json_schema(schema_generator=_Described)


class _Described(GenerateJsonSchema):
    """Pydantic's own reading of attribute docstrings misses those of inherited fields."""

    def typed_dict_schema(self, schema: TypedDictSchema) -> JsonSchema:
        document = super().typed_dict_schema(schema)
        for name, text in _descriptions(schema["cls"]).items():
            document["properties"][name]["description"] = text
        return document

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _descriptions(declared: Any) -> dict[str, str]:
    found: dict[str, str] = {}
    for base in filter(is_typeddict, declared.__orig_bases__):
        found |= _descriptions(base)
    with suppress(OSError):  # A type that settings have built has no source.
        source: Any = ast.parse(inspect.getsource(declared)).body[0]
        for pair in pairwise(source.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return found
