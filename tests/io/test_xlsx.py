import datetime as dt
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.chart.data_source import AxDataSource, StrData, StrRef, StrVal
from openpyxl.comments import Comment
from openpyxl.formatting.rule import CellIsRule
from openpyxl.pivot import cache, fields
from openpyxl.pivot.table import Location, TableDefinition
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from opdis_gpu._io import limits, xlsx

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


def test_only_the_rows_change(frame):
    frame["day"] = [dt.datetime(2024, 1, 1) + dt.timedelta(i) for i in range(60)]
    book = workbook(
        Notes=[["Read me"], ["Version", 2]],
        Data=[["Study 7"], [], *rows_of(frame), ["Total", 1, 2, 3], [], ["Source: the lab"]],
    )
    sheet = book["Data"]
    sheet.merge_cells("A1:F1")
    sheet.freeze_panes, sheet.column_dimensions["B"].width = "A4", 33
    sheet.add_table(Table(displayName="T", ref="A3:F64", totalsRowCount=1))
    sheet.conditional_formatting.add("B4:B63", CellIsRule("lessThan", ["0"], font=Font(b=True)))
    for i in range(60):
        cell = sheet.cell(i + 4, 1)
        cell.font, cell.hyperlink = Font(size=i + 1), f"notes/{i}.html"
        cell.comment, sheet.row_dimensions[i + 4].height = Comment(f"on {i}", "lab"), 20 + i
        sheet.cell(i + 4, 2).number_format = "0.0%"
    book.save("in.xlsx")

    result = sample("in.xlsx", "a.xlsx", classes="type", removed="b.xlsx")
    rows = chosen(result)
    assert rows == expected(frame, classes="type")
    assert re.search("totals, and left out: row 64.*'Notes'. are kept whole", said(result))
    for name, kept in (("a.xlsx", rows), ("b.xlsx", sorted({*range(60)} - {*rows}))):
        book = openpyxl.load_workbook(name)
        sheet, last = book["Data"], len(kept) + 3
        assert list(book["Notes"].values) == [("Read me", None), ("Version", 2)]
        values = [list(row) for row in sheet.values]
        assert values[2:last] == rows_of(frame.iloc[kept])
        assert [row[0] for row in values[:2] + values[last:]] == [
            "Study 7",
            None,
            None,
            "Source: the lab",
        ]
        for row, i in enumerate(kept, 4):
            cell = sheet.cell(row, 1)
            assert (cell.font.size, cell.hyperlink.target) == (i + 1, f"notes/{i}.html")
            assert (cell.comment.text, sheet.row_dimensions[row].height) == (f"on {i}", 20 + i)
            assert sheet.cell(row, 2).number_format == "0.0%"
        assert (sheet.tables["T"].ref, sheet.tables["T"].totalsRowCount) == (f"A3:F{last}", None)
        assert [str(entry.sqref) for entry in sheet.conditional_formatting] == [f"B4:B{last}"]
        assert (str(sheet.merged_cells), sheet.freeze_panes) == ("A1:F1", "A4")
        assert sheet.column_dimensions["B"].width == 33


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
    assert "runs as a formula" in said(sample("a.xlsx", "a.csv", 5))


def test_choosing_a_sheet(frame):
    workbook(One=rows_of(frame[:20]), Two=rows_of(frame)).save("a.xlsx")
    with pytest.raises(ValueError, match=r"'One', 'Two'.*--sheet"):
        sample("a.xlsx", "b.csv")
    with pytest.raises(ValueError, match="no sheet 'Three'"):
        sample("a.xlsx", "b.csv", sheet="Three")
    result = sample("a.xlsx", "b.csv", sheet="two")
    assert pd.read_csv("b.csv").equals(frame.iloc[expected(frame)].reset_index(drop=True))
    assert "without the other sheets ('One')" in said(result)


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
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 5000)
    with pytest.raises(ValueError, match="the limit for this format"):
        sample("a.xlsx", "b.csv")
    assert not list(Path().glob("b.*"))


def test_charts_filters_and_pivot_tables_keep_no_copy_of_the_other_rows(frame):
    book = workbook(Data=rows_of(frame), Pivot=[["Count"]])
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
    book.save("in.xlsx")
    rows = chosen(sample("in.xlsx", "a.xlsx", keep=[0]))
    with zipfile.ZipFile("a.xlsx") as archive:
        text = "".join(archive.read(name).decode() for name in archive.namelist())
    assert sorted({*re.findall(r"P0\d\d", text)}) == [ids[i] for i in rows]
    sheet = openpyxl.load_workbook("a.xlsx")["Data"]
    assert len(sheet._charts) == 1
    assert not sheet.row_dimensions[2].hidden
