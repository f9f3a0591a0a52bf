"""Which column holds what: FHWA's item numbers, and the names that people give their own columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Literal

from bowstring.core.errors import UsageError, suggestion

COMPONENTS = ("deck", "superstructure", "substructure", "culvert")
PAIR_FIELDS = ("before", "after", "interval")
ONLY_FOR_PLANS = ("name", "crosses", "latitude", "longitude", "traffic", "detour")
Purpose = Literal["summary", "fit", "plan"]

# Each field's item in the National Bridge Inventory, and its usual names, the likeliest first.
FIELDS = {
    "id": ("8", "bridge id, structure number, structure id, asset id, bridge number, bridge no, structure no,"
                "id, bridge, structure, asset"),
    "condition": (None, "lowest rating, cat23, condition rating, rating, condition, bridge condition, cat10,"
                        "condition state, grade"),
    "deck": ("58", "deck, deck rating, deck condition"),
    "superstructure": ("59", "superstructure, superstructure rating, superstructure condition"),
    "substructure": ("60", "substructure, substructure rating, substructure condition"),
    "culvert": ("62", "culvert rating, culvert condition, culvert"),
    "size": (None, "deck area, cat29, size, area"),
    "length": ("49", "length, structure length"),
    "width": ("52", "width, deck width"),
    "approach_width": ("32", ""),
    "record_type": ("5a", ""),
    "state_code": ("1", "state code"),
    "owner": ("22", "owner"),
    "county": ("3", "county, county code"),
    "county_name": (None, "county name, 3 county name"),
    "nhs": ("104", "nhs, on nhs"),
    "traffic": ("29", "traffic, adt, aadt, average daily traffic"),
    "detour": ("19", "detour, detour length"),
    "material": ("43a", "material"),
    "class": (None, "class"),
    "latitude": ("16", "latitude, lat"),
    "longitude": ("17", "longitude, lon, long, lng"),
    "name": ("7", "name, bridge name"),
    "crosses": ("6a", "crosses"),
    "date": ("90", "inspection date, date, inspected, date of inspection"),
    "year": (None, "year, inspection year"),
    "before": (None, "before"),
    "after": (None, "after"),
    "interval": (None, "interval"),
}  # fmt: skip
INVENTORY_FIELDS = tuple(field for field in FIELDS if field not in PAIR_FIELDS)
# In a table of projects, any column with one of these words holds the field, so none is silently passed over.
PROJECT_WORDS = {
    "year": {"year", "yr", "fy", "ffy", "sfy", "date", "when"},
    "cost": {"cost", "costs", "price", "amount", "estimate", "budget", "funding"},
    "treatment": {"treatment", "treatments", "work", "action", "activity", "intervention"},
}
MULTIPLES = {
    **dict.fromkeys(("k", "thousand", "thousands", "000", "000s"), 1e3),
    **dict.fromkeys(("m", "mm", "mn", "million", "millions"), 1e6),
    **dict.fromkeys(("b", "bn", "billion", "billions"), 1e9),
}
YEARS_IN = {"months": 1 / 12, "month": 1 / 12, "mo": 1 / 12, "days": 1 / 365.25}
METRES_IN = {
    **dict.fromkeys(("m", "mt", "m2", "sqm", "metres", "meters"), 1.0),
    **dict.fromkeys(("ft", "ft2", "sqft", "sf", "feet"), 0.3048),
    **dict.fromkeys(("km", "kilos"), 1000.0),
    **dict.fromkeys(("mi", "miles"), 1609.344),
}
_UNIT_WORDS = {*METRES_IN, *YEARS_IN, "sq", "square", "in", "years", "decimal"}


def words(text: str) -> list[str]:
    """`deckArea (m²)` and `DECK_AREA_M2` have the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text))
    return re.findall(r"(?:[^\W_]|\0)+", spaced.casefold())  # NUL is not punctuation to pass over


def plain(text: str) -> str:
    """Text without its letter case, spacing or punctuation, for matching names."""
    return "".join(words(text))


def unit_of(column: str, units: Mapping[str, float]) -> float | None:
    """The size of the unit that a column's name gives, if it gives one of `units`."""
    return next((units[word] for word in words(column) if word in units), None)


def item(column: str) -> str | None:
    """The item number in FHWA's `DECK_COND_058` or InfoBridge's `58 - Deck Condition Rating`."""
    found = re.fullmatch(r"(\d{1,3}[a-e]?) .+|\D+ (\d{3}[a-e]?)", " ".join(words(column)))
    return (found[1] or found[2]).lstrip("0") if found else None


def is_published(id_column: str) -> bool:
    """Whether a table with this id column comes from FHWA or InfoBridge."""
    return item(id_column) == "8" and "structure" in plain(id_column)


def locate(header: Sequence[str], wanted: Sequence[str], named: Mapping[str, str]) -> dict[str, int]:
    """The position of each wanted field that the header has. The user's `named` columns come first."""
    for field in named.keys() - set(wanted):
        raise UsageError(f"--columns has no field '{field}'.{suggestion(field, wanted)}")
    places: dict[str, list[int]] = {}
    published = any(map(is_published, header))
    for at, column in enumerate(header):
        parts = words(column)
        keys = {plain(column), "".join(word for word in parts if word not in _UNIT_WORDS)}
        if published and parts:
            keys |= {parts[0]} if parts[0].startswith("cat") else set()
            keys |= set() if "name" in parts else {f"item {item(column)}"}
        for key in keys:
            places.setdefault(key, []).append(at)

    positions = {}
    for field, column in named.items():
        if plain(column) not in places:
            raise missing(header, f"column '{column}'", suggestion(column, header))
        positions[field] = _only(header, places[plain(column)], column)
    for field in wanted:
        number, names = FIELDS[field]
        keys_in_order = [f"item {number}"] * bool(number) + [plain(name) for name in names.split(",") if name]
        free = ([at for at in places.get(key, []) if at not in positions.values()] for key in keys_in_order)
        if field not in positions and (found := next(filter(None, free), None)):
            positions[field] = _only(header, found[:1] if published else found, field)
    return positions


def of_inventory(header: Sequence[str], named: Mapping[str, str], purpose: Purpose) -> dict[str, int]:
    """The positions of the fields that are read for `purpose`."""
    found = locate(header, INVENTORY_FIELDS + PAIR_FIELDS * (purpose == "fit"), named)
    if all(field in found for field in PAIR_FIELDS):
        return found

    def drop(*fields: str) -> None:
        for field in fields:
            found.pop(field, None)

    def preferred(*fields: str) -> bool:
        return any(field in named for field in fields)

    drop(*PAIR_FIELDS, *ONLY_FOR_PLANS * (purpose != "plan"))
    # The parts of a value are used before a column that claims to hold it, but only when all are there.
    if preferred(*COMPONENTS) or (set(COMPONENTS) <= found.keys() and not preferred("condition")):
        drop("condition")
    elif "condition" in found:
        drop(*COMPONENTS)
    if preferred("length") or (
        {"length", "width", "approach_width"} <= found.keys() and not preferred("size")
    ):
        drop("size")
    elif "size" in found:
        drop("length", "width", "approach_width")
    has = {
        "id": "id" in found,
        "condition": bool(found.keys() & {"condition", *COMPONENTS}),
        "size": purpose == "fit" or "size" in found or {"length", "width"} <= found.keys(),
    }
    if absent := [field for field in has if not has[field]]:
        remedy = f" Name yours with --columns {' '.join(f'{field}=NAME' for field in absent)}"
        pairs = ". Inspection pairs need before, after and interval." * (purpose == "fit")
        raise missing(header, f"{' or '.join(absent)} column", remedy + pairs)
    return found


def of_projects(header: Sequence[str], required: Sequence[str], optional: Sequence[str]) -> dict[str, int]:
    """The positions of the bridge's id and of fields in `PROJECT_WORDS`."""
    found = locate(header, ["id"], {})
    for field, marks in PROJECT_WORDS.items():
        free = [at for at, name in enumerate(header) if at not in found.values() and marks & set(words(name))]
        likeliest = [at for at in free if plain(header[at]) == field] or free
        if likeliest and field in (*required, *optional):
            found[field] = _only(header, likeliest, field, "Rename one.")
    if not found.keys() >= {"id", *required}:
        needed = " and ".join(("bridge", *required))
        raise missing(header, f"header with {needed}", f" It may also have {' and '.join(optional)}.")
    return found


def _only(
    header: Sequence[str], found: list[int], name: str, remedy: str = "Rename one, or use --columns."
) -> int:
    exact = [at for at in found if header[at] == name]
    if len(found) > 1 and len(exact) != 1:
        first, second = (header[at] for at in found[:2])
        raise UsageError(f"both '{first}' and '{second}' could be the {name}. {remedy}")
    return (exact or found)[0]


def missing(header: Sequence[str], what: str, remedy: str) -> UsageError:
    names = [repr(column[:30])[1:-1] for column in header if column]
    listed = ", ".join(names[:15]) + (", ..." if len(names) > 15 else "")
    return UsageError(f"found no {what} among: {listed}.{remedy}")
