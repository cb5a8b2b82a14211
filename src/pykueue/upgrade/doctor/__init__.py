"""`pykueue doctor`: a survey reads the cluster and changes nothing, and pure checks turn it into findings."""
