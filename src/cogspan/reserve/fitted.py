"""Everything that a reserve analysis has fitted, and its form as plain data."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogspan.reserve.index import ReserveIndex
from cogspan.reserve.normal import Array
from cogspan.reserve.proxy import NO_FOLD, Proxy
from cogspan.reserve.signature import Signature
from cogspan.reserve.training import folds_of
from cogspan.seeds import person_draws
from cogspan.state import State


@dataclass
class Fitted:
    seed: int
    cohorts: list[str]
    scales: State
    people: Array = field(default_factory=lambda: np.empty(0))
    """Who was in the fit, as hashes."""
    signature: Signature | None = None
    index: ReserveIndex | None = None
    index_reference: Array | None = None
    proxies: dict[str, Proxy] = field(default_factory=dict)
    lines: dict[str, list[float]] = field(default_factory=dict)
    """The intercept and slope that predict the index from each comparator, and from nothing (`mean`)."""
    verdicts: dict[str, str] = field(default_factory=dict)
    """How well each proxy did in people it never saw, in words."""

    def remember(self, people: list[str]) -> None:
        self.people = np.sort(person_draws(people, self.seed, "reserve people"))

    def folds(self, people: list[str]) -> NDArray[np.intp]:
        """Each person's fold, or NO_FOLD for one who was not in the fit."""
        was_fitted = np.isin(person_draws(people, self.seed, "reserve people"), self.people)
        return np.where(was_fitted, folds_of(people, self.seed), NO_FOLD)

    def to_state(self) -> State:
        return {
            **vars(self),
            "signature": self.signature and self.signature.to_state(),
            "index": self.index and self.index.to_state(),
            "proxies": {name: proxy.to_state() for name, proxy in self.proxies.items()},
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        parts = {
            "signature": state["signature"] and Signature.from_state(state["signature"]),
            "index": state["index"] and ReserveIndex(**state["index"]),
            "proxies": {name: Proxy.from_state(proxy) for name, proxy in state["proxies"].items()},
        }
        return cls(**{**state, **parts})
