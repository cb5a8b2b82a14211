"""Reading usage from the API server, and the stores of single runs."""
