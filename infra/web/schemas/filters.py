"""What filters share."""

from typing import Any

from marshmallow import ValidationError, post_load, pre_load, validates_schema

from infra.web.schemas.base import Schema
from infra.web.schemas.fields import MOST_LABELS, Flag, Items, Label, Time


class RangeSchema(Schema):
    start = Time("The earliest `scheduled_at`.", data_key="from")
    end = Time("`scheduled_at` is before this.", data_key="to")

    @validates_schema
    def _must_go_forward(self, data: dict[str, Any], **_: Any) -> None:
        if "start" in data and "end" in data and data["end"] < data["start"]:
            raise ValidationError('this is before "from"; swap them', "to")


class FilterSchema(Schema):
    labels = Items(
        Label(), "One `name:value`, or a list of them.", most=MOST_LABELS, data_key="label"
    )
    all = Flag("Confirms that no filter means everything.")

    @pre_load
    def _one_label_is_a_list(self, data: dict[str, Any], **_: Any) -> dict[str, Any]:
        return data | {"label": [data["label"]]} if isinstance(data.get("label"), str) else data

    @post_load
    def _must_narrow(self, data: dict[str, Any], **_: Any) -> dict[str, Any]:
        everything = data.pop("all", False)
        if data.get("labels") == ():
            del data["labels"]
        if not (data or everything):
            names = ", ".join(name for name in self.writable if name != "all")
            raise ValidationError(f'there is no filter; give one of {names}, or "all": true')
        return data
