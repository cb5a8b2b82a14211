"""`pykueue doctor`: a survey reads the cluster and changes nothing, and pure checks turn it into findings."""

from pykueue.upgrade.doctor.checks import diagnose
from pykueue.upgrade.doctor.findings import Finding
from pykueue.upgrade.doctor.survey import Survey, take_survey

__all__ = ["Finding", "Survey", "diagnose", "take_survey"]
