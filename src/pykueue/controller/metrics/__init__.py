"""Prometheus metrics, under Kueue's names and labels.

Counters and histograms follow from the changes of Workloads, at a few microseconds each. Gauges cost nothing between
scrapes: each scrape reads them off the scheduler and the caches, so they cannot drift.
"""
