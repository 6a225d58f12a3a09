"""The study file's JSON Schema, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from cogspan.study.settings import Study


class _ForPeople(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        """YAML reads the id 17 as a number, which the loader takes as text."""
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        return {key: value for key, value in super().dict_schema(schema).items() if key != "propertyNames"}

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def study_schema() -> dict[str, Any]:
    schema = Study.model_json_schema(schema_generator=_ForPeople)
    return {"$schema": _ForPeople.schema_dialect, **schema}
