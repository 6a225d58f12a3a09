"""Members of an age model that learn from maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogspan.ages.seams import Membership
from cogspan.ages.settings import ModelSettings
from cogspan.learners.base import Matrix
from cogspan.learners.blending import blend_weights
from cogspan.learners.elastic_net import SEARCHES
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.seeds import person_draws
from cogspan.state import State
from cogspan.voxels.atlas import regions_at
from cogspan.voxels.draws import can_balance
from cogspan.voxels.maps import Maps
from cogspan.voxels.parts import Fitted, Part, fit_elastic_net, fit_kernel, prepared
from cogspan.voxels.profile import Profile
from cogspan.voxels.smoothed import smoothed
from cogspan.voxels.weight_maps import describe_weights

KERNEL_PEOPLE = 2500
NET_PEOPLE = 1000
"""The most that a member of `kernel` or `auto` learns from. Members take different people, and are averaged."""

_BLOCK = 128


@dataclass(frozen=True)
class MapInputs:
    """The `Inputs` of a model with `images`. A member is a sum of linear parts, so it holds no training map."""

    settings: ModelSettings
    profile: Profile

    @classmethod
    def of(cls, training: Sample, settings: ModelSettings) -> Self:
        regions_at(np.zeros((1, 3)), settings.voxels)  # A bad atlas is refused now, and not after the fit.
        is_adjusted = settings.harmonise or "site" in settings.confounds
        return cls(settings, Profile.of(training.maps[str(settings.images)], training.visits, is_adjusted))

    def _maps(self, sample: Sample) -> Maps:
        return sample.maps[str(self.settings.images)]

    @property
    def _smoothings(self) -> tuple[float, float]:
        finest = max(4.0, self.profile.voxel_size)
        return finest, 2 * finest

    def admit(self, sample: Sample, outcome: Outcome) -> Sample:
        is_adapted = set(sample.cohorts) <= {*self.settings.adapt_to}
        self.profile.compare(self._maps(sample), sample.visits, is_adapted, outcome)
        return sample

    def fit(self, training: Sample, seed: int) -> State:
        settings, search = self.settings, SEARCHES[self.settings.effort]
        training = training.take(np.argsort(person_draws(training.visits["person"], seed, "maps"), kind="stable"))
        if settings.learner == "elastic_net":
            return _member([fit_elastic_net(self._maps(training), training.visits, settings, search)], [1.0])

        def first(people: int) -> tuple[Maps, Sample]:
            some = training.take(np.arange(min(people, training.visits.height)))
            return self._maps(some), some

        maps, some = first(KERNEL_PEOPLE)
        fits = [fit_kernel(maps, some.visits, settings, fwhm) for fwhm in self._smoothings]
        if settings.learner == "auto":
            maps, some = first(NET_PEOPLE)
            light = search if settings.effort == "paper" else SEARCHES["quick"]
            fits.append(fit_elastic_net(maps, some.visits, settings, light))
        age = some.visits["age"].to_numpy()
        held_out = np.column_stack([fit.held_out[: len(age)] for fit in fits])
        return _member(fits, blend_weights(held_out, age, [1 / len(fits)] * len(fits)).tolist())

    def predict(self, members: Sequence[State], sample: Sample, use: Membership) -> NDArray[np.float64]:
        maps, predicted = self._maps(sample), np.zeros(use.shape)
        parts = [(m, Part.from_state(part)) for m, member in enumerate(members) for part in member["parts"]]
        for fwhm in sorted({part.fwhm for _, part in parts}):
            alike = [(member, part) for member, part in parts if part.fwhm == fwhm]
            voxels = np.unique(np.concatenate([part.voxels for _, part in alike]))
            columns = [np.searchsorted(voxels, part.voxels) for _, part in alike]
            for start in range(0, len(maps), _BLOCK):
                rows = np.arange(start, min(start + _BLOCK, len(maps)))
                X = smoothed(maps.take(rows), fwhm).read(voxels)
                for (member, part), own in zip(alike, columns, strict=True):
                    if len(used := np.flatnonzero(use[rows, member])):
                        predicted[rows[used], member] += part.predict(X[np.ix_(used, own)], sample.visits[rows[used]])
        return predicted

    def matrices(self, train: Sample, test: Sample) -> tuple[Matrix, Matrix]:
        fwhm = 0 if self.settings.learner == "elastic_net" else self._smoothings[0]
        part, X = prepared(self._maps(train), train.visits, fwhm, self.settings, with_age=False)
        return X, part.prepare(smoothed(self._maps(test), fwhm).read(part.voxels), test.visits)

    def describe(self, members: Sequence[State], training: Sample | None) -> Outcome:
        parts = [[Part.from_state(part) for part in member["parts"]] for member in members]
        outcome = describe_weights(parts, self.profile, self.settings.voxels)
        if training is not None and self.settings.learner == "elastic_net":
            is_balanced, visits = can_balance(training.visits), training.visits
            unknown = visits.height - int(visits["sex"].is_in(["female", "male"]).sum())
            detail = f"Each draw has as many women as men. {unknown} people recorded as neither are in no draw."
            fault = "Too few people are recorded as female or as male, so the draws ignore sex."
            outcome.check("draws_are_sex_balanced", is_balanced, detail if is_balanced else fault)
        return outcome

    def portable(self, member: State, training: Sample) -> State:
        return member

    def to_state(self) -> State:
        return dict(vars(self.profile))

    @classmethod
    def from_state(cls, state: State, settings: ModelSettings) -> Self:
        return cls(settings, Profile(**state))


def _member(fits: list[Fitted], shares: list[float]) -> State:
    chosen = {key: value for fit in fits for key, value in fit.chosen.items()}
    if len(fits) > 1:
        names = (f"kernel_{fit.part.fwhm:g}mm" if fit.part.fwhm else "elastic_net" for fit in fits)
        chosen |= {f"share_{name}": round(share, 3) for name, share in zip(names, shares, strict=True)}
    parts = [fit.part.times(share).to_state() for fit, share in zip(fits, shares, strict=True) if share]
    return {"parts": parts, "chosen": chosen}
