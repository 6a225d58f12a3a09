import json


def command() -> None:
    """Print the study file's JSON Schema, for completion and checking in an editor."""
    from cogspan.study.schema import study_schema

    print(json.dumps(study_schema(), indent=1))
