"""What the name of a column says of its cells. Cells of the same form can be a count, a time or somebody's id."""

import re

_PERSON = (
    "patient|subject|participant|respondent|customer|cust|client|member|user|person|individual|employee|student"
    "|applicant|borrower|policy_?holder|claimant|subscriber|passenger"
)
_OF_A_PERSON = "account|acct|policy|contract|card|household|emp|pat|visitor|device"
_ID = "id|identifier|uuid|guid|key|no|nr|nbr|num|number|ref|code|hash"
_THING = (
    "region|area|zone|district|territory|city|town|county|state|province|country|zip|postcode|postal|street|station"
    "|store|shop|branch|site|hospital|school|merchant|vendor|supplier|product|item|sku|resource|brand|make|model"
    "|category|class|type|segment|band|grade|industry|occupation|diagnosis|drug|species|age"
)
_TIME = "year|yr|quarter|month|week|day|date|period|time|timestamp|t"

_PERSONAL_NAME = re.compile(rf"(.*_)?(first|last|given|family|full|middle|maiden|sur|fore|nick|{_PERSON})_?name")
_PERSONAL_NUMBER = re.compile(
    rf"(.*_)?((patient|participant)_?id|(ssn|mrn|iban|passport|social_security|national_id|nhs)(_?({_ID}))?)"
)
_PHONE = re.compile(rf"(.*_)?(phone|telephone|tel|mobile|cell|cellphone|msisdn|fax)(_?({_ID}))?")
_SUBJECT = re.compile(rf"({_PERSON})|(.*_)?({_PERSON}|{_OF_A_PERSON})_?({_ID})")
_ROW = re.compile(r"(.*_)?(id|uuid|guid)|id_.*|index|unnamed_0|row_?(id|no|num|number)")
_THINGS = re.compile(rf"(.*_)?({_THING})(_?({_ID}|name))?")
_OF_A_THING = re.compile(rf"({_THING}|team|company|firm|org)_.*")
_ENDS_IN_A_TIME = re.compile(rf"(.*_)?({_TIME})")
_STEPS = re.compile(rf"(.*_)?({_TIME}|hour|minute|second|step|trend|age|rank)s?(_.*)?")
_DATE = re.compile(r"(.*_)?(date|datum|fecha|dob|birthdate|birthday|datetime|timestamp)(_.*)?|when|day|.*_(at|on)")


def holds_personal_names(name: str) -> bool:
    """Such as `last_name`, but not `product_full_name`."""
    return _matches(_PERSONAL_NAME, name) and not _matches(_OF_A_THING, name)


def holds_personal_numbers(name: str) -> bool:
    """Such as a passport's, which no model should hold, however many rows share one."""
    return _matches(_PERSONAL_NUMBER, name)


def holds_phones(name: str) -> bool:
    return _matches(_PHONE, name)


def holds_subjects(name: str) -> bool:
    """Such as `customer` or `account_no`."""
    return _matches(_SUBJECT, name)


def holds_ids(name: str) -> bool:
    return _matches(_ROW, name)


def holds_things(name: str) -> bool:
    """Such as regions or products, which are no people even where each has only a few rows."""
    return _matches(_THINGS, name)


def holds_times(name: str) -> bool:
    return _matches(_ENDS_IN_A_TIME, name)


def holds_steps(name: str) -> bool:
    """Such as `day` or `rank`: numbers that mean something, though they count up as a row number does."""
    return _matches(_STEPS, name)


def holds_dates(name: str) -> bool:
    """Such as `start_date`, but not `days_since_start_date`."""
    return _matches(_DATE, name) and "days" not in name.lower()


def _matches(pattern: re.Pattern[str], name: str) -> bool:
    """CustomerID, customer_id and "Customer id" are matched alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(pattern.fullmatch("_".join(re.findall(r"[^\W_]+", spaced.lower()))))
