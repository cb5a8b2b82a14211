"""The JSON of each page, made from what is `Visible` of the cache. No page does I/O of its own."""
