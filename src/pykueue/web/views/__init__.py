"""The JSON of each page, made from what the `Mirror` holds. No I/O happens here."""
