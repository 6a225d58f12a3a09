"""The clinical inputs of APPROX-CR (Gavett et al.): their names in cogspan, units and limits, and the three sets."""

from dataclasses import dataclass
from typing import Literal

SetName = Literal["minimal", "extended", "full"]


@dataclass(frozen=True)
class Measure:
    label: str
    unit: str
    possible: tuple[float, float]
    """What an adult can have. A value beyond it is a mistake or a missing-value code."""
    typical: tuple[float, float]
    """Where a cohort's median lies if the unit is right."""
    published: tuple[float, float] | None = None
    """The range in the published model's training data, where its authors give one."""


MEASURES = {
    "age": Measure("Age", "years", (16, 120), (16, 120), (49, 97)),
    "education": Measure("Education", "years", (0, 35), (0, 25), (0, 20)),
    "systolic": Measure("Systolic blood pressure", "mmHg", (50, 300), (90, 200), (83, 230)),
    "diastolic": Measure("Diastolic blood pressure", "mmHg", (20, 180), (45, 115), (33, 110)),
    "pulse_pressure": Measure("Pulse pressure", "mmHg", (1, 220), (20, 120)),
    "heart_rate": Measure("Heart rate", "beats a minute", (20, 220), (40, 120), (35, 111)),
    "height_m": Measure("Height", "m", (1, 2.5), (1.3, 2.1), (1.32, 1.96)),
    "weight_kg": Measure("Weight", "kg", (20, 350), (35, 125), (38.56, 151)),
    "waist_cm": Measure("Waist circumference", "cm", (35, 220), (55, 145), (40, 140.5)),
    "hip_cm": Measure("Hip circumference", "cm", (50, 230), (70, 155), (81, 152.1)),
    "bmi": Measure("Body mass index", "kg/m²", (9, 100), (15, 50)),
    "absi": Measure("A Body Shape Index", "1,000 × m^(11/6) / kg^(2/3)", (25, 160), (60, 105)),
    "hip_index": Measure("Hip index", "cm", (45, 200), (80, 130)),
    "waist_hip_index": Measure("Waist–hip index", "cm^(1/2) / kg^(1/4)", (1, 9), (2.5, 5.5)),
    "memory_concern": Measure("Concerned about own memory", "0 no, 1 yes", (0, 1), (0, 1)),
    "amnart": Measure("AMNART, 45 items", "words correct", (0, 45), (0, 45)),
    "amnart50": Measure("AMNART, 50 items", "words correct", (0, 50), (0, 50)),
    "mmse": Measure("MMSE", "points", (0, 30), (0, 30), (5, 30)),
    "moca": Measure("MoCA", "points", (0, 30), (0, 30)),
    "gds": Measure("Geriatric Depression Scale, 15 items", "points", (0, 15), (0, 15), (0, 14)),
    "cdr_sum": Measure("CDR sum of boxes", "points", (0, 18), (0, 18), (0, 17)),
    "cdr_memory": Measure("CDR memory box", "points", (0, 3), (0, 3)),
    "ecog_memory": Measure("Informant ECog, memory", "mean item score", (1, 4), (1, 4)),
    "ecog_total": Measure("Informant ECog, total", "mean item score", (1, 4), (1, 4)),
}

# In the order of the published booster's unnamed columns.
_MINIMAL = (
    *("age", "education", "sex", "diastolic", "pulse_pressure", "heart_rate", "bmi", "height_m", "memory_concern"),
    *("absi", "hip_index", "waist_hip_index"),
)
_EXTENDED = (*_MINIMAL, "amnart", "mmse", "gds")
SETS: dict[SetName, tuple[str, ...]] = {
    "minimal": _MINIMAL,
    "extended": _EXTENDED,
    "full": (*_EXTENDED, "cdr_sum", "cdr_memory", "ecog_memory", "ecog_total"),
}

SOURCES = {
    "pulse_pressure": ("systolic", "diastolic"),
    "bmi": ("weight_kg", "height_m"),
    "absi": ("waist_cm", "weight_kg", "height_m"),
    "hip_index": ("hip_cm", "weight_kg", "height_m"),
    "waist_hip_index": ("waist_cm", "hip_cm", "weight_kg", "height_m"),
    "mmse": ("moca",),
    "amnart": ("amnart50",),
}
"""The measures from which an input is worked out where it is not given."""

MOCA_TABLES: dict[str, tuple[float | None, ...]] = {
    "monsell": (
        *(6, 9, 10, 11, 12, 12, 13, 14, 15, 15, 16, 17, 18, 19, 20, 21),
        *(22, 23, 24, 25, 26, 27, 28, 28, 29, 29, 29, 30, 30, 30, 30),
    ),
    "fasnacht": (
        *(None, None, 7, 9, 10, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22),
        *(23, 24, 25, 25, 26, 27, 27, 28, 28, 29, 29, 30, 30, 30, 30),
    ),
}
"""The MMSE for each MoCA score from 0 to 30: Monsell et al. 2016, and Fasnacht et al. 2022."""


def with_sources(inputs: tuple[str, ...]) -> tuple[str, ...]:
    """The inputs, and the measures that they can be worked out from."""
    return tuple(dict.fromkeys(name for wanted in inputs for name in (*SOURCES.get(wanted, ()), wanted)))
