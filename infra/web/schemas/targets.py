"""A target as it comes in."""

from typing import Any

from marshmallow import ValidationError, fields

from domain.job.http_rules import METHODS
from domain.job.target import HttpTarget, KafkaTarget, QueueTarget, Target
from infra.web.schemas.base import Schema, instance
from infra.web.schemas.fields import Choice, Flag, Name, Pairs, Text, described, shown

_AWAIT_REPORT = "Acceptance leaves the attempt running until its token is reported."


class HttpTargetSchema(Schema):
    type = Choice(["http"], required=True)
    url = Text(
        'Lists and history show its query values and long path parts as "***".',
        required=True,
        examples=["https://example.com/nightly"],
    )
    method = Choice(METHODS, default=HttpTarget("").method)
    headers = Pairs(Text(), Text(), 'Values read back as "***". Sending that keeps the stored one.')
    await_report = Flag(_AWAIT_REPORT, default=False)


class QueueTargetSchema(Schema):
    type = Choice(["queue"], required=True)
    queue = Name(required=True)


class KafkaTargetSchema(Schema):
    type = Choice(["kafka"], required=True)
    topic = Name("Written as `tickwell.out.{tenant}.{topic}`.", required=True)
    await_report = Flag(_AWAIT_REPORT, default=False)


_KINDS: dict[str, tuple[type[Schema], type[Target]]] = {
    "http": (HttpTargetSchema, HttpTarget),
    "queue": (QueueTargetSchema, QueueTarget),
    "kafka": (KafkaTargetSchema, KafkaTarget),
}
_TYPE = Choice(_KINDS)


class AnyTarget(fields.Field[Target]):
    def __init__(self, meaning: str = "", **options: Any) -> None:
        schemas = [schema for schema, _ in _KINDS.values()]
        super().__init__(**described(meaning, options, one_of=schemas))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Target:
        if not isinstance(value, dict):
            raise ValidationError(
                f'{shown(value)} is not a target; write {{"type": "http", "url": "https://…"}}'
            )
        if value.get("type") is None:
            raise ValidationError({"type": [f"this is required; write one of {', '.join(_KINDS)}"]})
        try:
            schema, target = _KINDS[str(_TYPE.deserialize(value["type"]))]
        except ValidationError as error:
            raise ValidationError({"type": error.messages}) from None
        data = instance(schema).load(value)
        del data["type"]
        return target(**data)
