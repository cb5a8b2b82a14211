"""Moving between API versions, releases and Kueue: what `pykueue migrate` and `pykueue doctor` do."""
