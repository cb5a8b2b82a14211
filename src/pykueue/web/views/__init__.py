"""The JSON of each page, made from what is `Visible` of the cache. No I/O happens here."""
