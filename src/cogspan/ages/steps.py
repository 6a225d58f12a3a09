"""The four steps of an age model, as the pipeline calls them."""

from cogspan.ages.null import null
from cogspan.ages.scoring import score
from cogspan.ages.stored import adopt
from cogspan.ages.training import train

__all__ = ["adopt", "null", "score", "train"]
