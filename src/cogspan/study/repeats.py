"""The rule that a list in the study file names nothing twice."""

from collections import Counter
from collections.abc import Iterable


def refuse_repeats(names: Iterable[str], where: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"'{repeated[0]}' appears more than once in {where}; name it once")
