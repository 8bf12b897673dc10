"""The query parameters, filters and list envelope that several groups of routes share."""

from typing import Any

from marshmallow import ValidationError, post_load, pre_load, validates_schema

from domain.constraints import show_value
from domain.job.definition import MAX_LABEL_NAME_LENGTH, MAX_LABEL_VALUE_LENGTH, MAX_LABELS
from infra.web.protocol.fields import Flag, Integer, Items, Nested, Text, Time
from infra.web.protocol.schema import Query, Schema


class Label(Text):
    """A label to filter by. It is written as `name:value`, and loaded as a pair."""

    def __init__(self) -> None:
        super().__init__(
            "Only jobs with this label, as `name:value`.",
            max_length=MAX_LABEL_NAME_LENGTH + 1 + MAX_LABEL_VALUE_LENGTH,
        )

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        name, colon, text = super()._deserialize(value).partition(":")
        if not (name and colon):
            raise ValidationError(f'{show_value(value)} is not a label; write "name:value"')
        return name, text


class DryRunQuery(Query):
    dry_run = Flag("Check and answer, but store nothing.", load_default=False)


class FreshQuery(Query):
    fresh = Flag(
        "Wait until `as_of` has passed the request's arrival: 5 s at most, by default.",
        default=False,
    )


class PageQuery(FreshQuery):
    limit = Integer("The most items in the answer.", minimum=1, maximum=1000, load_default=50)
    cursor = Text("The `next_cursor` of the page before.", max_length=1000)


class RangeSchema(Schema):
    """A range of nominal times, with `from` included and `to` excluded."""

    start = Time("The earliest `scheduled_at`.", data_key="from")
    end = Time("`scheduled_at` is before this.", data_key="to")

    @validates_schema
    def _require_order(self, data: dict[str, Any], **_: Any) -> None:
        if "start" in data and "end" in data and data["end"] < data["start"]:
            raise ValidationError('this is before "from"; swap them', "to")


class FilterSchema(Schema):
    """The body of an action on many jobs or runs. An empty filter needs `"all": true`."""

    # The fields that say what to do, and not to which jobs or runs.
    action_fields: frozenset[str] = frozenset()

    labels = Items(
        Label(), "One `name:value`, or a list of them.", max_items=MAX_LABELS, data_key="label"
    )
    all = Flag("Confirms that no filter means everything.")

    @pre_load
    def _wrap_single_label(self, data: dict[str, Any], **_: Any) -> dict[str, Any]:
        return data | {"label": [data["label"]]} if isinstance(data.get("label"), str) else data

    @post_load
    def _require_filter(self, data: dict[str, Any], **_: Any) -> dict[str, Any]:
        everything = data.pop("all", False)
        if data.get("labels") == ():
            del data["labels"]
        if not (data.keys() - self.action_fields or everything):
            others = self.action_fields | {"all"}
            names = ", ".join(name for name in self.writable if name not in others)
            raise ValidationError(f'there is no filter; give one of {names}, or "all": true')
        return data


def list_schema(item: type[Schema]) -> type[Schema]:
    """Returns the schema of one page of a list of such items."""
    fields = {
        "items": Items(Nested(item), required=True),
        "next_cursor": Text("`null` on the last page.", required=True, allow_none=True),
        "as_of": Time("The answer is complete up to this time.", required=True),
    }
    return type(item.__name__.replace("Schema", "ListSchema"), (Schema,), fields)
