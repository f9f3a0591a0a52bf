import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bowstring import fleet
from bowstring.core.errors import UsageError
from bowstring.fleet import tables
from bowstring.fleet.inventory import read_inventory
from bowstring.fleet.options import RecordOptions

CLEAN = "id,condition,size,nhs\nA,7,1250.5,yes\nB,5,749.5,no\nC,4,500,yes\n"
FHWA_HEADER = (
    "STATE_CODE_001,STRUCTURE_NUMBER_008,RECORD_TYPE_005A,COUNTY_CODE_003,FACILITY_CARRIED_007,LAT_016,LONG_017,"
    "OWNER_022,APPR_WIDTH_MT_032,STRUCTURE_LEN_MT_049,DECK_WIDTH_MT_052,DECK_COND_058,SUPERSTRUCTURE_COND_059,"
    "SUBSTRUCTURE_COND_060,CULVERT_COND_062,HIGHWAY_SYSTEM_104\n"
)
FHWA = FHWA_HEADER + (
    "10,   1157E336 ,1,003,'O'NEAL ROAD, SPUR',39300000,075150000,01,9,20,10,7,5,8,N,1\n"
    "10,0001 002,1,005,'12\" PIPE',0,0,02,8,10,0,N,N,N,4,1\n"
    "10,0001 002,2,005,'UNDER',0,0,02,8,10,0,,,,,0\n"
    "10,X3,1,005,'NO RATING',0,0,02,8,10,9,N,N,N,N,0\n"
    "10,X4,1,005,'BAD RATING',0,0,02,8,10,9,7,?!,7,N,0\n"
    "10,X5,1,005,'NO LENGTH',0,0,02,8,0,9,7,7,7,N,0\n"
)


def figures(summary):
    return [summary[key] for key in ("count", "area_m2", "nhs_poor_area_percent")]


def test_an_own_table_by_hand(saved):
    found = fleet.summary(saved(CLEAN))
    assert found["count"] == {"good": 1, "fair": 1, "poor": 1}
    assert found["area_percent"] == pytest.approx({"good": 50.02, "fair": 29.98, "poor": 20})
    assert found["nhs_poor_area_percent"] == pytest.approx(100 * 500 / 1750.5)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("1250.5", "1.250,5").replace("749.5", "749,5"),
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace("1250.5", '"1,250.50"').replace(",7,", ",7.0,").replace(",5,", ",5 - Fair,"),
        "Bridges; county roads, 2025\n\n" + CLEAN.replace("\nB", "\n,,,\n\nB") + "Total,16,2500,\n",
        CLEAN.replace("id,condition,size", "Bridge ID , Condition Rating,Deck Area (m²)"),
        CLEAN + CLEAN,
    ],
)
def test_the_same_table_as_people_save_it(saved, text):
    assert figures(fleet.summary(saved(text, "messy.csv"))) == figures(fleet.summary(saved(CLEAN)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("749.5", "big"), "row 3: size 'big' is not a number"),
        (CLEAN.replace("749.5", "-1"), "row 3: size '-1' gives an area outside"),
        (CLEAN.replace(",4,", ",44,"), "row 4: condition '44' is not one of"),
        (CLEAN.replace("1250.5", "1,250.5"), "row 2: more cells than the header"),
        (CLEAN.replace("B,", '"B,'), "row 3: a double quote"),
        (CLEAN + "A,3,10,no\n", "row 5: id 'A' is also on an earlier row"),
        ("id;condition;size\nA;7;1.250\n", "row 2: size '1.250' can be read two ways"),
        ("id,condition,size\nA,1,10\nB,4,10\n", "could be your own scale"),
        ("id,score,size\nA,1,10\n", "no condition column among: id, score, size"),
        ("id,condition,size,size\nA,7,10,20\n", "could be the size"),
        ("id,condition,length,width\nA,7,-10,-20\n", "row 2: width '-20' is negative"),
        ("id,condition,size\n", "no rows"),
        ("\0".join(CLEAN), "read as UTF-8: found no id"),
        ("", "empty"),
    ],
)
def test_a_mistake_is_named_with_its_row(saved, text, message):
    with pytest.raises(UsageError, match=message):
        fleet.summary(saved(text))


def test_one_column_settles_the_decimal_mark_of_another(saved):
    bridges = read_inventory(saved("id;condition;size;adt\nA;7;12,5;2.100\n"), RecordOptions()).bridges
    assert bridges[["area", "traffic"]].to_numpy().tolist() == [[12.5, 2100]]


def test_own_columns_scale_and_units(saved):
    path = saved("Asset,Score,Plan\nA,1,1000\nB,3,1000\nC,4,2000\n")
    columns = ["id=Asset", "condition=score", "size=Plan"]
    found = fleet.summary(
        path, columns=columns, states=[1, 2, 3, 4, 5], fair_from=2, poor_from=4, units="ft2"
    )
    assert found["area_m2"] == pytest.approx({"good": 92.90304, "fair": 92.90304, "poor": 185.80608})


def test_fhwa_rules_and_every_row_accounted_for(saved):
    inventory = read_inventory(saved(FHWA), RecordOptions())
    bridges = inventory.bridges
    assert bridges["bridge"].tolist() == ["1157E336", "0001 002"]
    assert bridges["name"].tolist() == ["O'NEAL ROAD, SPUR", '12" PIPE']
    assert [inventory.scale.states[state] for state in bridges["condition"]] == ["5", "4"]
    assert bridges["area"].tolist() == [200, 80]
    np.testing.assert_equal(bridges[["latitude", "longitude"]].to_numpy(), [[39.5, -75.25], [np.nan, np.nan]])
    reasons = dict(zip(inventory.left_out["row"], inventory.left_out["reason"], strict=True))
    assert list(reasons) == [4, 5, 6, 7]
    assert all(
        word in reasons[row] for row, word in {4: "under", 5: "condition", 6: "059", 7: "area"}.items()
    )


@pytest.mark.parametrize(
    "only",
    [{"owner": "2"}, {"owner": "county highway agency"}, {"county": "005"}, {"county": 5, "nhs": True}],
)
def test_filters(saved, only):
    assert fleet.summary(saved(FHWA), **only)["count"] == {"good": 0, "fair": 0, "poor": 1}


def test_a_filter_that_matches_nothing_says_what_there_is(saved):
    with pytest.raises(UsageError, match="It has: 3; 5"):
        fleet.summary(saved(FHWA), county="Kent")


def test_one_id_in_two_states_is_two_bridges(saved):
    row = ",A1,1,005,'X',0,0,02,8,10,9,7,7,7,N,0\n"
    inventory = read_inventory(saved(f"{FHWA_HEADER}01{row}10{row}"), RecordOptions())
    assert inventory.bridges["bridge"].tolist() == ["1-A1", "10-A1"]


def test_infobridge_is_in_feet_and_the_latest_year_counts(saved):
    text = (
        "Year,8 - Structure Number,3 - County Name,CAT10 - Bridge Condition,CAT29 - Deck Area (sq. ft.)\n"
        "2024,A,Lane County,Poor,1000\n2022,A,Lane County,Good,1000\n2024,B,Polk County,Fair,500\n"
    )
    found = fleet.summary(saved(text), county="lane")
    assert found["area_m2"] == pytest.approx({"good": 0, "fair": 0, "poor": 92.90304})


def test_an_export_of_several_years_leaves_out_bridges_that_are_gone(saved):
    text = (
        "Year,8 - Structure Number,22 - Owner Agency,CAT10 - Bridge Condition,CAT29 - Deck Area (sq. ft.)\n"
        "2020,OLD,State Highway Agency,Poor,1000\n2024,NEW,State Highway Agency,Good,1000\n"
    )
    assert fleet.summary(saved(text), owner=1)["count"] == {"good": 1, "fair": 0, "poor": 0}


def test_a_bridge_belongs_to_the_owner_in_its_latest_record(saved):
    path = saved("id,year,rating,size,owner\nA,2020,7,1,town\nA,2022,4,1,county\nB,2020,6,1,town\n")
    assert fleet.summary(path, owner="town")["count"] == {"good": 0, "fair": 1, "poor": 0}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("id,deck,size\nA,7,10\n", "from deck alone"),
        ("id,rating,deck,superstructure,size\nA,8,4,7,10\n", "condition is from 'rating'"),
        ("id,rating,area,length,width\nA,7,3,10,10\n", "size is from 'area'"),
        (FHWA.replace("075150000", "west"), "LONG_017 is unreadable, and so blank, in 1 of the rows"),
    ],
)
def test_a_choice_made_in_reading_is_told(saved, text, note):
    assert note in " ".join(read_inventory(saved(text), RecordOptions()).notes)


def test_a_workbook_with_a_cover_sheet(tmp_path, saved):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    rows = [
        ["Inventory"],
        [],
        ["id", "condition", "size", "nhs"],
        [1, 7.0, 1250.5, True],
        [2, 5, 749.5, False],
    ]
    sheet = book.create_sheet("Bridges")
    for row in [*rows, [3, 4, 500, True]]:
        sheet.append(row)
    book.save(tmp_path / "own.xlsx")
    assert figures(fleet.summary(tmp_path / "own.xlsx")) == figures(fleet.summary(saved(CLEAN)))

    book.copy_worksheet(sheet)
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(UsageError, match="--sheet"):
        fleet.summary(tmp_path / "two.xlsx")
    assert fleet.summary(tmp_path / "two.xlsx", sheet="Bridges")["bridges"] == 3


def test_too_many_rows_are_refused(saved, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(UsageError, match="limit of 2 rows"):
        fleet.summary(saved(CLEAN))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    rows=st.lists(
        st.tuples(st.text('ab=,;|"\n é'), st.integers(3, 9), st.integers(1, 10**7)), min_size=1, max_size=8
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, separator, quoting):
    text = io.StringIO()
    written = [(f"B{number}", name, rating, cents / 100) for number, (name, rating, cents) in enumerate(rows)]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(
        [("id", "name", "rating", "area"), *written]
    )
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    bridges = read_inventory(path, RecordOptions()).bridges
    read = bridges[["bridge", "name", "condition", "area"]].to_numpy().tolist()
    assert read == [[bridge, name.strip(), 9 - rating, area] for bridge, name, rating, area in written]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(clean=st.sampled_from([CLEAN, FHWA]), at=st.floats(0, 1), junk=st.text("\n,;\"'0-.eN x", max_size=4))
def test_damage_gives_a_full_account_or_a_message(tmp_path_factory, clean, at, junk):
    cut = int(at * len(clean))
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(clean[:cut] + junk + clean[cut + 1 :])
    try:
        found = fleet.summary(path)
    except UsageError as error:
        assert "damaged.csv" in str(error)
    else:
        assert found["bridges"] + sum(each["count"] for each in found["left_out"]) == found["rows"]
        assert sum(found["area_percent"].values()) == pytest.approx(100)


def test_delaware_and_oregon(public_data):
    delaware = fleet.summary(public_data / "nbi/DE25.txt")
    assert delaware["count"] == {"good": 376, "fair": 488, "poor": 10}
    assert delaware["deck_area_m2"] == pytest.approx(1_029_060, abs=1)
    assert list(delaware["area_percent"].values()) == pytest.approx([25.67, 71.11, 3.23], abs=0.005)
    assert delaware["nhs_poor_area_percent"] == pytest.approx(0.21, abs=0.005)
    oregon = fleet.summary(public_data / "nbi/OR-infobridge-2024.csv")
    assert oregon["count"] == {"good": 660, "fair": 2068, "poor": 44}


@pytest.mark.parametrize("name", ["DE25.txt", "AL-sample-2025.txt"])
def test_every_row_agrees_with_fhwas_own_columns(public_data, name):
    inventory = read_inventory(public_data / "nbi" / name, RecordOptions())
    published = pd.read_csv(public_data / "nbi" / name, usecols=["DECK_AREA", "BRIDGE_CONDITION"])
    bands = ["GFP"[inventory.scale.bands[state]] for state in inventory.bridges["condition"]]
    assert bands == published["BRIDGE_CONDITION"].tolist()
    assert inventory.bridges["area"].to_numpy() == pytest.approx(published["DECK_AREA"], abs=0.006)
