"""Splits by subject."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable


def assign_folds(members: Iterable[tuple[str, str]], folds: int) -> dict[str, int]:
    """A fold for each subject, from (set, subject) pairs.

    Small sets are dealt first, so that each is spread evenly even where it shares subjects with a larger one.
    """
    sets = defaultdict(set)
    for name, subject in members:
        sets[name].add(subject)
    assigned: dict[str, int] = {}
    for subjects in sorted(sets.values(), key=len):
        new = sorted(subjects - assigned.keys(), key=lambda s: hashlib.sha256(s.encode()).digest())
        assigned.update({subject: n % folds for n, subject in enumerate(new)})
    return assigned
