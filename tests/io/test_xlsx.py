import datetime as dt
import decimal
import errno
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.chart.data_source import AxDataSource, StrData, StrRef, StrVal
from openpyxl.comments import Comment
from openpyxl.packaging.relationship import Relationship
from openpyxl.pivot import cache, fields
from openpyxl.pivot.table import Location, TableDefinition
from openpyxl.styles import Font
from openpyxl.workbook.external_link import external

from opdis_gpu._io import formats, xlsx
from opdis_gpu._io.reader import ReadOptions, Rows

from .files import chosen, expected, numbers, said, sample, saved

pytestmark = pytest.mark.usefixtures("here")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def rows_of(frame):
    return [frame.columns.tolist(), *frame.to_numpy().tolist()]


def rewrite(path, change):
    """Change the XML of each sheet."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, change(part.decode()) if "worksheets/sheet" in name else part)


def test_a_sample_has_the_values_and_formats_of_its_rows(frame):
    frame["day"] = [dt.datetime(2024, 1, 1) + dt.timedelta(i) for i in range(60)]
    totals = ["Total", *(frame[name].sum() for name in frame.columns[1:4])]
    book = workbook(
        Notes=[["Read me"], ["Version", 2]],
        Data=[["Study 7"], [], *rows_of(frame), totals, [], ["Source: the lab"]],
    )
    sheet = book["Data"]
    sheet.freeze_panes, sheet.column_dimensions["B"].width = "A4", 33
    sheet["B3"].font = Font(b=True)
    for i in range(60):
        sheet.cell(i + 4, 1).font = Font(size=i + 1)
        sheet.cell(i + 4, 2).number_format = "0.0%"
        sheet.cell(i + 4, 6).number_format = "dd.mm.yyyy"
    book.save("in.xlsx")

    result = sample("in.xlsx", "a.xlsx", classes="type", removed="b.xlsx")
    rows = chosen(result)
    assert rows == expected(frame, classes="type")
    assert re.search("totals, and left out: row 64.*'Notes'. are left out", said(result))
    for name, kept in (("a.xlsx", rows), ("b.xlsx", sorted({*range(60)} - {*rows}))):
        (sheet,) = openpyxl.load_workbook(name)
        values = [list(row) for row in sheet.values]
        assert (sheet.title, values[0][0]) == ("Data", "Study 7")
        assert values[2:] == rows_of(frame.iloc[kept])
        for row, i in enumerate(kept, 4):
            assert sheet.cell(row, 1).font.size == i + 1
            assert [sheet.cell(row, k).number_format for k in (2, 6)] == ["0.0%", "dd.mm.yyyy"]
        assert (sheet["B3"].font.b, sheet.freeze_panes) == (True, "A4")
        assert sheet.column_dimensions["B"].width == 33


@pytest.mark.parametrize(
    "notes",
    [
        [[], ["Notes", "CD4 in percent", "µg per litre", "by hand", "see protocol"]],
        [[], ["Checked by", "Al", "on", "Monday"], ["Rows", 60], [None, None, "draft"]],
        [["Note:", "values are rounded", "see protocol"]],
        [[], ["n =", 60], [], ["Version:", 2, 1]],
    ],
)
def test_notes_below_the_table_may_fill_several_cells(frame, notes):
    workbook(Data=[*rows_of(frame), *notes]).save("a.xlsx")
    result = sample("a.xlsx", "b.xlsx")
    assert chosen(result) == expected(frame)
    assert "notes below the table" in said(result)
    assert openpyxl.load_workbook("b.xlsx").active.max_row == 13


def test_questions_and_footnotes_need_the_users_say(frame):
    header, *rows = rows_of(frame)
    questions = ["Who?", "How many cells?", "How heavy?", "How often?", "Which kind?"]
    notes = [["1 Includes two repeats"], ["2 Not adjusted for age"]]
    workbook(Data=[header, questions, *rows, *notes]).save("a.xlsx")
    with pytest.raises(ValueError, match=r"row 2 .* header_rows=2 if"):
        sample("a.xlsx", "b.xlsx")
    with pytest.raises(ValueError, match=r"row 63 .* and 1 more .* skip_footer=2 to"):
        sample("a.xlsx", "b.xlsx", header_rows=2)
    result = sample("a.xlsx", "b.xlsx", header_rows=2, skip_footer=2)
    assert chosen(result) == expected(frame)
    written = [list(row) for row in openpyxl.load_workbook("b.xlsx").active.values]
    assert written == [header, questions, *(rows[i] for i in chosen(result))]


def test_a_vast_merged_range_is_not_expanded():
    workbook(Data=[["x", "y"], [1, 2], [5, 3]]).save("a.xlsx")
    merged = '</sheetData><mergeCells><mergeCell ref="D1:XFD1048576"/></mergeCells>'
    rewrite("a.xlsx", lambda xml: xml.replace("</sheetData>", merged))
    assert numbers("a.xlsx") == {"x": [1, 5], "y": [2, 3]}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a device that is always full")
def test_a_full_disk_is_an_ordinary_error(frame):
    frame.to_excel("a.xlsx")
    Path("b.xlsx").symlink_to("/dev/full")
    with pytest.raises(OSError, match="space") as caught:
        formats.write(
            [Rows(formats.open_file(Path("a.xlsx"), ReadOptions()), np.arange(9))], Path("b.xlsx")
        )
    assert caught.value.errno == errno.ENOSPC


def test_pooled_sheets_get_added_columns_as_text():
    parts = []
    for name, x in (("=a.xlsx", 1.5), ("b.xlsx", 2.5)):
        workbook(Data=[["x", "y"], [x, 2], [5, 3]]).save(name)
        added = {"file": name, "w": np.array([x])}
        parts.append(Rows(formats.open_file(Path(name), ReadOptions()), np.arange(1), added=added))
    formats.write(parts, Path("c.xlsx"))
    sheet = openpyxl.load_workbook("c.xlsx")["Data"]
    assert [*sheet.values] == [
        ("x", "y", "file", "w"),
        (1.5, 2, "=a.xlsx", 1.5),
        (2.5, 2, "b.xlsx", 2.5),
    ]
    assert sheet["C2"].data_type == "s"


def test_a_sheet_can_have_no_rows():
    for rows, names in (([], []), ([["x", "y"]], ["x", "y"])):
        workbook(Data=rows).save("a.xlsx")
        source = formats.open_file(Path("a.xlsx"), ReadOptions())
        assert (source.n_rows, source.names) == (0, names)


def test_formulas_become_their_saved_results():
    workbook(Data=[["x", "y", "z"], *([i, f"=A{i + 1}*2", '="=a"'] for i in range(1, 9))]).save(
        "a.xlsx"
    )
    with pytest.raises(ValueError, match="cell B2 has no saved result"):
        sample("a.xlsx", "b.xlsx", 3)

    def compute(xml):
        xml = re.sub(
            r"(A(\d)\*2</f>)<v ?(/>|></v>)", lambda m: f"{m[1]}<v>{2 * int(m[2]) - 2}</v>", xml
        )
        return re.sub(r'(r="C\d")(><f>[^<]*</f>)<v ?(/>|></v>)', r'\1 t="str"\2<v>=a</v>', xml)

    rewrite("a.xlsx", compute)
    result = sample("a.xlsx", "b.xlsx", 3)
    assert "Formulas are replaced" in said(result)
    sheet = openpyxl.load_workbook("b.xlsx")["Data"]
    assert list(sheet.values)[1:] == [(i + 1, 2 * i + 2, "=a") for i in chosen(result)]
    assert sheet["C2"].data_type == "s"


def test_text_stays_text_and_numbers_keep_every_digit():
    cells = ["=1+1", "00001", "#N/A x", "@a", "a\x01b"]
    frame = pd.DataFrame({"=name": cells, "x": [0.1 + 0.2, 1 / 3, None, float("inf"), 2.0]})
    frame["code"], frame["at"] = 2**60 + 1, pd.Timestamp("2024-01-31 12:00", tz="UTC")
    frame.to_parquet("a.parquet")
    sample("a.parquet", "a.xlsx", 5)
    sample("a.xlsx", "b.xlsx", 5)
    for name in ("a.xlsx", "b.xlsx"):
        text, x, code, at = openpyxl.load_workbook(name).active.columns
        assert [cell.value for cell in text] == ["=name", *cells[:4], "a_x0001_b"]
        assert {cell.data_type for cell in text} == {"s"}
        assert [cell.value for cell in x[1:]] == [0.1 + 0.2, 1 / 3, None, "inf", 2]
        assert (code[1].value, at[1].value[:16]) == (str(2**60 + 1), "2024-01-31 12:00")
    assert "formula now begins with '" in said(sample("a.xlsx", "a.csv", 5))
    assert Path("a.csv").read_text().startswith("'=name,x,code,at\n'=1+1,")


def test_every_type_has_its_place_in_a_sheet():
    noon = dt.datetime(2024, 1, 31, 12)
    columns = {
        "ns": pa.array([noon, None], pa.timestamp("ns")),
        "day": [noon.date(), dt.date(1850, 1, 1)],
        "money": [decimal.Decimal("1.25"), None],
        "ok": [True, None],
        "span": [dt.timedelta(2, 60), None],
        "kind": pa.array(["#N/A", "a"]).dictionary_encode(),
    }
    formats.write_table(pa.table(columns), Path("a.xlsx"))
    sheet = openpyxl.load_workbook("a.xlsx").active
    assert [*sheet.values][1:] == [
        (noon, noon.replace(hour=0), 1.25, True, "2 days 00:01:00", "#N/A"),
        (None, "1850-01-01", None, None, None, "a"),
    ]
    assert sheet["F2"].data_type == "s"


def test_choosing_a_sheet(frame):
    workbook(One=rows_of(frame[:20]), Two=rows_of(frame)).save("a.xlsx")
    with pytest.raises(ValueError, match=r"'One', 'Two'.*with sheet"):
        sample("a.xlsx", "b.csv")
    with pytest.raises(ValueError, match="no sheet 'Three'"):
        sample("a.xlsx", "b.csv", sheet="Three")
    result = sample("a.xlsx", "b.csv", sheet="two")
    assert pd.read_csv("b.csv").equals(frame.iloc[expected(frame)].reset_index(drop=True))
    assert "other sheets ('One') are left out" in said(result)


def test_numbers_typed_as_text_beside_real_ones():
    workbook(Data=[["x", "y"], [1.234, "1.234,5"], ["2,5", "7"], [3, "0,5"]]).save("a.xlsx")
    assert numbers("a.xlsx") == {"x": [1.234, 2.5, 3], "y": [1234.5, 7, 0.5]}


def test_a_label_merged_down_its_rows_holds_for_each():
    book = workbook(Data=[["type", "x"], *([None, i * i] for i in range(12))])
    for top, label in ((2, "T"), (8, "B")):
        book["Data"].cell(top, 1, label)
        book["Data"].merge_cells(f"A{top}:A{top + 5}")
    book.save("a.xlsx")
    sample("a.xlsx", "b.xlsx", 4, classes="type")
    assert pd.read_excel("b.xlsx")["type"].tolist() == ["T", "T", "B", "B"]


def test_dates_keep_their_type_in_an_export():
    days = [dt.datetime(2024, 1, day) for day in (1, 2, 3)]
    workbook(Data=[[], [None, "day", "x"], *([None, day, day.day / 2] for day in days)]).save(
        "a.xlsx"
    )
    sample("a.xlsx", "a.parquet", 3)
    assert pd.read_parquet("a.parquet").to_dict("list") == {"day": days, "x": [0.5, 1, 1.5]}


def test_limits_and_bad_files(frame, monkeypatch):
    with pytest.raises(ValueError, match=r"not a whole \.xlsx workbook"):
        sample(saved("a.xlsx", "x,y\n1,2\n"), "b.csv")
    frame.to_excel("a.xlsx")
    monkeypatch.setattr(xlsx, "MAX_ROWS", 11)
    frame.to_csv("a.csv")
    with pytest.raises(ValueError, match="A sheet holds 11 rows"):
        sample("a.csv", "b.xlsx")
    monkeypatch.setattr(xlsx, "MAX_WORKBOOK_BYTES", 5000)
    with pytest.raises(ValueError, match="the limit for this format"):
        sample("a.xlsx", "b.csv")
    assert not list(Path().glob("b.*"))


def test_no_part_of_a_sample_holds_the_other_rows(frame):
    book = workbook(Data=rows_of(frame), Pivot=[["Count"]], Copy=rows_of(frame))
    book["Copy"].sheet_state = "hidden"
    sheet, ids = book["Data"], frame["id"].tolist()
    for owner in (sheet, book.create_chartsheet()):
        chart = BarChart()
        chart.add_data(Reference(sheet, 2, 2, 2, 61))
        copied = StrData(pt=[StrVal(i, each) for i, each in enumerate(ids)])
        chart.series[0].cat = AxDataSource(strRef=StrRef("Data!$A$2:$A$61", copied))
        owner.add_chart(chart)
    sheet.auto_filter.ref = "A1:E61"
    sheet.auto_filter.add_filter_column(0, ids[1:])
    sheet.row_dimensions[2].hidden = True
    pivot = TableDefinition("P", 1, dataCaption="n", location=Location("A1:A2", 1, 1, 1))
    items = cache.SharedItems([fields.Text(v=each) for each in ids])
    pivot.cache = cache.CacheDefinition(
        cacheSource=cache.CacheSource("worksheet"),
        cacheFields=[cache.CacheField(items, name="id")],
    )
    book["Pivot"].add_pivot(pivot)
    sheet["A2"].comment = Comment(" ".join(ids), "lab")
    cached = [
        external.ExternalRow(i + 1, [external.ExternalCell("A1", "str", v=x)])
        for i, x in enumerate(ids)
    ]
    data = external.ExternalSheetDataSet([external.ExternalSheetData(0, row=cached)])
    link = external.ExternalLink(external.ExternalBook(sheetDataSet=data, id="rId1"))
    link.file_link = Relationship(type="externalLinkPath", Target="all.xlsx", TargetMode="External")
    book._external_links.append(link)
    book.save("in.xlsx")
    result = sample("in.xlsx", "a.xlsx", keep=[0])
    rows = chosen(result)
    with zipfile.ZipFile("a.xlsx") as archive:
        text = "".join(archive.read(name).decode() for name in archive.namelist())
    assert sorted({*re.findall(r"P0\d\d", text)}) == [ids[i] for i in rows]
    assert not openpyxl.load_workbook("a.xlsx")["Data"].row_dimensions[2].hidden
    assert "other sheets ('Pivot', 'Copy', 'Chart') are left out" in said(result)
