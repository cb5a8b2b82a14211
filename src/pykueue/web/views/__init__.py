"""The JSON of each page, made from what the `ClusterCache` holds. No I/O happens here."""
