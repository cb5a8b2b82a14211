"""Wire types, quantities and keys: the one source of the CRDs."""
