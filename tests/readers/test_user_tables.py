import numpy as np
import openpyxl
import pytest

from spikesight import InputError, read_recording
from spikesight.readers.formats import tables
from spikesight.readers.formats.frame_list import read_frame_list
from spikesight.readers.formats.hierarchy import read_hierarchy
from spikesight.readers.formats.spike_tables import from_table

CLEAN = "unit,time,area\n1,0.5,V1\n2,1.25,NA\n1,1234.5,V1\n"


@pytest.fixture
def write(tmp_path):
    def write(content, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(content.encode(encoding))
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace("\n", "\n \n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace("\n1,", "\n1.0,", 1),
        "Unit time table\nUnit,seconds\n\n" + CLEAN,
        "sep=,\n" + CLEAN.upper(),
        "# " + CLEAN.replace(",", " "),
        'Region,"Spike Times [s]",note,Cluster\nV1,"0,5","a\nb",1\nNA,"1,25",,2\n,"1234,5",,1\n',
    ],
)
def test_as_people_save_them(write, content):
    spikes = from_table(write(content), None)
    assert spikes.units["area"].to_dict() == {1: "V1", 2: "NA"}
    assert [list(train) for train in spikes.trains] == [[0.5, 1234.5], [1.25]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("unit,time\n", "no rows"),
        ("1,0.5\n2,0.7\n", "No column is named `unit_id`"),
        ("unit,when\n1,0.5\n", "No column is named `time`"),
        ("unit,time,Time\n1,2,3\n", "Two columns"),
        ("title\n\n" + CLEAN.replace("1.25", "#DIV/0!"), "Line 5: `time` is '#DIV/0!'"),
        (CLEAN.replace("1.25", ""), "Line 3 has no value for `time`"),
        (CLEAN.replace("1.25", "inf"), "Line 3"),
        (CLEAN.replace("1234.5", '"1,234"'), "Line 4.*thousands"),
        ("unit;time\n1;0,5\n1;1.234\n", "Line 3.*thousands"),
        ("unit,time\n1,0,5\n", "Line 2 has more values"),
        ("unit,time\n1,0.5\n1,1,234,5\n", "Line 3"),
        pytest.param("unit,time\n" + "1,0.5\n" * 2000 + "1,0,5\n", "line 2002", id="far down"),
        ('unit,time\n"1,0.5\n', "close every quote"),
        ("unit,sample\n1,300\n", "--sampling-rate"),
    ],
)
def test_what_is_unclear_is_refused(write, content, cause):
    with pytest.raises(InputError, match=cause):
        from_table(write(content), None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("area", ["Rétine", "µ", "Sehrinde groß – 2°", "V1’"])  # noqa: RUF001
@pytest.mark.parametrize("rows_before", [0, 200_000])
def test_the_encodings_that_excel_saves(write, encoding, area, rows_before):
    content = "unit,time,area\n" + "1,0.5,V1\n" * rows_before + f"2,1.5,{area}\n"
    assert from_table(write(content, encoding), None).units["area"][2] == area


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Spikes"], [], ["Unit", "Time", "Area"], [1, 0.5, "V1"], [], [2, 1 / 3, "NA"]):
        book.active.append(row)
    notes = book.create_sheet("notes")
    book.save(tmp_path / "t.xlsx")
    spikes = from_table(tmp_path / "t.xlsx", None)
    assert spikes.units["area"].to_dict() == {1: "V1", 2: "NA"}
    np.testing.assert_allclose(spikes.trains, [[0.5], [1 / 3]])
    notes.append(["more"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="sheets Sheet, notes"):
        from_table(tmp_path / "t.xlsx", None)


def test_long_tables_are_refused(write, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="past the limit"):
        from_table(write(CLEAN), None)


@pytest.mark.parametrize(
    "content",
    [
        "0\n5\n12",
        "\ufeffFrame\r\n12\r\n\r\n0\r\n5\r\n",
        "held out\n0\n5.0\n1.2e1\n",
        "0, 5, 12\n",
        "0,\n5,\n12,\n",
        ",frame\n0,0\n1,5\n2,12\n",
    ],
)
def test_frame_list(write, content):
    assert read_frame_list(write(content)).tolist() == [0, 5, 12]


@pytest.mark.parametrize(
    "content", ["", "1\n2.5\n", "1\n-2\n", "1\n4-9\n", "1O\n2\n", "1,2\n3,4\n"]
)
def test_bad_frame_list(write, content):
    with pytest.raises(InputError, match=r"t\.csv"):
        read_frame_list(write(content))


def test_a_list_with_a_hole_is_refused(write):
    with pytest.raises(InputError, match="Line 1: `frame` is 'NaN'"):
        read_frame_list(write("NaN\n2\n3\n"))


def test_unit_tables_keep_numbers_numeric_and_areas_together(write):
    content = "unit,area,depth,layer\n0,V1,10,4\n1,v1,n/a,2/3\n2,V1,20.5,5\n3,LM,1200,6\n"
    units = read_recording(np.ones((1, 2, 4)), unit_table=write(content)).units
    assert list(units["area"]) == ["V1", "V1", "V1", "LM"]
    assert list(units["layer"]) == ["4", "2/3", "5", "6"]
    np.testing.assert_array_equal(units["depth"], [10, np.nan, 20.5, 1200])
    for spoilt in ('"1,200"', "#DIV/0!"):
        with pytest.raises(InputError, match="Line 5: `depth`"):
            read_recording(np.ones((1, 2, 4)), unit_table=write(content.replace("1200", spoilt)))


def test_hierarchy(write):
    table = read_hierarchy(write("Area;RF diameter;note\nV1;10,5;x\nlgn;;\nSC;3;\n"))
    assert list(table.index) == ["VISp", "LGd", "SC"]
    np.testing.assert_array_equal(table[["rf_diameter"]].T, [[10.5, np.nan, 3]])
    with pytest.raises(InputError, match="Line 3 lists VISp again"):
        read_hierarchy(write("area,level\nV1,1\nVISp,2\n"))
    with pytest.raises(InputError, match="no measure"):
        read_hierarchy(write("area,depth\nV1,1\n"))
