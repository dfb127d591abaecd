"""Histograms, order statistics, and reductions that pass over NaN."""

from vkops._ops.statistics.histograms import bincount, histogram
from vkops._ops.statistics.quantiles import median, percentile, quantile
from vkops._ops.statistics.skipping_nan import nanmax, nanmean, nanmin, nansum

__all__ = [
    "bincount",
    "histogram",
    "median",
    "nanmax",
    "nanmean",
    "nanmin",
    "nansum",
    "percentile",
    "quantile",
]
