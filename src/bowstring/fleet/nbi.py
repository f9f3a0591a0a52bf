"""The codes of the National Bridge Inventory, from FHWA's Recording and Coding Guide."""

import numpy as np

from bowstring.fleet.cells import full_year
from bowstring.fleet.columns import words

# Items 22 and 43A, in the words that InfoBridge uses for them.
OWNERS = {
    "1": "State Highway Agency", "2": "County Highway Agency", "3": "Town or Township Highway Agency",
    "4": "City or Municipal Highway Agency", "11": "State Park, Forest, or Reservation Agency",
    "12": "Local Park, Forest, or Reservation Agency", "21": "Other State Agencies",
    "25": "Other Local Agencies", "26": "Private (other than railroad)", "27": "Railroad",
    "31": "State Toll Authority", "32": "Local Toll Authority", "61": "Indian Tribal Government",
    "62": "Bureau of Indian Affairs", "64": "U.S. Forest Service", "66": "National Park Service",
    "70": "Corps of Engineers (Civil)", "80": "Unknown",
}  # fmt: skip
MATERIALS = {"prestressed": "56", "concrete": "12", "steel": "34", "timber": "7", "masonry": "8"}


def code(text: str) -> str:
    """Spreadsheets drop the leading zeros of a code, so they never count."""
    return text.lstrip("0") or text[:1] if text.isdecimal() else text


def bridge_key(text: str) -> str:
    """An id without the padding and letter case that change from one file to the next."""
    return " ".join(text.upper().split()).lstrip("0 ") or text


def owner(text: str) -> str:
    return OWNERS.get(code(text), text)


def material(text: str) -> str:
    said = words(text)
    return next((name for name, codes in MATERIALS.items() if {name, *codes} & set(said)), "other")


def month_and_year(text: str) -> float:
    month, year = divmod(int(text), 100)
    if not 1 <= month <= 12:
        raise ValueError(text)
    return full_year(year) + (month - 1) / 12


def unpacked(value: np.ndarray, sign: int) -> np.ndarray:
    """Degrees from DDMMSSss, times `sign`. Values that are in degrees already stay as they are."""
    whole, rest = np.divmod(np.abs(value), 1_000_000)
    degrees = (whole + rest // 10_000 / 60 + rest % 10_000 / 360_000) * np.sign(value)
    return np.where(np.abs(value) > 1_000_000, sign * degrees, value)
