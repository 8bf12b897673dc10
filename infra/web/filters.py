"""What the filters of the batch actions share."""

from typing import Any

from marshmallow import ValidationError, post_load, pre_load

from infra.web.fields import MOST_LABELS, Flag, Items, Label
from infra.web.schema import Schema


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
