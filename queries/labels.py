"""The filter by job labels, which the lists of jobs and of runs share."""

from collections.abc import Sequence
from typing import TypeAlias

# A label's name and value.
Label: TypeAlias = tuple[str, str]


def has_labels(labels: Sequence[Label]) -> str:
    """Returns the SQL condition that the job `j` has all of the labels.

    The caller must pass the same labels as the query parameter `labels`.
    """
    if not labels:
        return "true"
    return "arrayAll(l -> mapContains(j.labels, l.1) AND j.labels[l.1] = l.2, %(labels)s)"
