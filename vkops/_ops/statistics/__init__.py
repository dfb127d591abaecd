"""Averages, quantiles and histograms."""
