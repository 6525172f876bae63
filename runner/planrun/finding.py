"""A finding: what a check learnt about a machine or an environment, and what to do about it."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Severity(Enum):
    FAULT = "fault"  # something does not work
    WARNING = "warning"  # it may be intended, or may do no harm
    FACT = "fact"  # nothing is wrong, but it explains some failures


class Finding(NamedTuple):
    message: str
    remedy: str
    evidence: str = ""
    severity: Severity = Severity.FAULT
    sign: str = ""  # a pattern for the line of output by which a failure shows that this is its cause
    within: str = ""  # a pattern that the output must also hold somewhere, such as the folder of a package
    output: str = ""  # what a program printed, for the catalogue to read
    package: str = ""  # Debian's name for the system package that is missing
