"""`pykueue doctor`: a survey reads the cluster and changes nothing, and pure checks turn it into findings."""

from datetime import datetime

from pykueue.upgrade.doctor import common, health, switching
from pykueue.upgrade.doctor.findings import Finding
from pykueue.upgrade.doctor.survey import Survey, take_survey

__all__ = ["Finding", "Survey", "diagnose", "take_survey"]


def diagnose(survey: Survey, now: datetime) -> list[Finding]:
    """Where Kueue runs, what would not carry over. Elsewhere, what is wrong with the installation."""
    specific = switching.findings(survey) if survey.is_kueues else health.findings(survey, now)
    return [*common.findings(survey, now), *specific]
