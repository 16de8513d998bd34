import csv
import gzip
import io
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from opdis_gpu._io import formats, limits
from opdis_gpu._io.source import Reading

from .files import chosen, expected, numbers, said, sample, saved

pytestmark = pytest.mark.usefixtures("here")


def text_of(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def inserted(text, at, line):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


def sums(frame, label):
    return f"{label},{frame['CD4'].sum():.4f},{frame['µg'].sum():.2f},{frame['count'].sum()},\n"


def spelled(frame, spell, sep=","):
    return text_of(frame.assign(µg=frame["µg"].map(spell)), sep=sep, decimal=",."[sep == ","])


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


# How a file is saved, and what the summary must then say.
WAYS = {
    "clean": (text_of, None),
    "semicolons and decimal commas": (lambda f: text_of(f, sep=";", decimal=","), None),
    "tabs": (lambda f: text_of(f, sep="\t"), None),
    "bars": (lambda f: text_of(f, sep="|"), None),
    "spaces": (lambda f: text_of(f, sep=" "), None),
    "quoted decimal commas": (lambda f: text_of(f, decimal=","), None),
    "all quoted": (lambda f: text_of(f, quoting=csv.QUOTE_ALL), None),
    "space before quotes": (lambda f: text_of(f, quoting=csv.QUOTE_ALL).replace(",", ", "), None),
    "CRLF": (lambda f: text_of(f).replace("\n", "\r\n"), None),
    "CR": (lambda f: text_of(f).replace("\n", "\r"), None),
    "no last line end": (lambda f: text_of(f).rstrip(), None),
    "cp1252": (lambda f: text_of(f).encode("cp1252"), None),
    "BOM": (lambda f: text_of(f).encode("utf-8-sig"), None),
    "UTF-16": (lambda f: text_of(f, sep="\t").encode("utf-16"), None),
    "trailing separators": (lambda f: text_of(f).replace("\n", ",\n"), None),
    "trailing on data only": (
        lambda f: text_of(f).replace("\n", ",\n").replace(",\n", "\n", 1),
        None,
    ),
    "trailing on some": (lambda f: text_of(f).replace("Bé\n", "Bé,\n"), None),
    "bare separators below": (lambda f: text_of(f) + ",,,,\n\n,,,,\n\x1a", None),
    "split accents": (lambda f: text_of(f).replace("é", "e\u0301", 5), None),
    "spaced labels": (lambda f: text_of(f).replace("T cell", " T\xa0cell ", 5), None),
    "capitals": (lambda f: text_of(f).replace("type", "TYPE "), None),
    "thousands commas": (lambda f: spelled(f, "{:,.2f}".format), None),
    "thousands points": (lambda f: spelled(f, german, ";"), None),
    "thousands spaces": (
        lambda f: spelled(f, lambda x: german(x).replace(".", "\u202f"), ";"),
        None,
    ),
    "brackets": (lambda f: spelled(f, lambda x: f"({-x})" if x < 0 else x), None),
    "minus sign": (lambda f: text_of(f).replace("-", "−"), None),
    "percent": (lambda f: spelled(f, "{} %".format), None),
    "R's row names": (lambda f: f.set_axis(f.index**2).to_csv(), r"\(no name\) \(row names\)"),
    "R's write.table": (lambda f: f.to_csv(sep="\t")[1:], "one name short"),
    "padded title": (lambda f: "Study 7,,,,\n,,,,\n" + text_of(f), "title.* line 1 .'Study 7'"),
    "details": (lambda f: "sep=,\nRows,60\nBy,Al, lab\n" + text_of(f), "title.* and 2 more"),
    "group names": (lambda f: "Who,Values,,,\n" + text_of(f), "title"),
    "empty rows": (lambda f: inserted(text_of(f), 9, "\n  \n,,,,\n"), "first at line 10"),
    "units": (lambda f: inserted(text_of(f), 1, ",%,mg/L,10^9/L,\n"), "units.* line 2"),
    "dashes for units": (lambda f: inserted(text_of(f), 1, ",-,-,-,\n"), "units.* line 2"),
    "totals": (lambda f: text_of(f) + sums(f, "Total"), "totals, and left out: line 62"),
    "bare sums": (lambda f: text_of(f) + sums(f, ""), "totals, and left out: line 62"),
    "foreign totals": (lambda f: text_of(f) + sums(f, "合計"), "totals, and left out: line 62"),
    "mean and SD": (lambda f: text_of(f) + "Mean,0,1,2,\nSD,1,2,3,\n", "line 62 .* and 1 more"),
    "footnote": (lambda f: text_of(f) + "\nSource: the lab,,,,\n", "footnote.* line 63"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_file_as_users_save_it_gives_the_same_rows(frame, way):
    spell, note = WAYS[way]
    result = sample(saved("in.csv", spell(frame)), "out.csv", classes="type")
    assert chosen(result) == expected(frame, classes="type")
    assert re.search(note, said(result)) if note else "Note" not in said(result)
    written = numbers("out.csv")
    assert written["µg"] == frame["µg"].iloc[chosen(result)].tolist()


@pytest.mark.parametrize(
    ("encoding", "bom"),
    [
        ("utf-8", ""),
        ("utf-8", "\ufeff"),
        ("cp1252", ""),
        ("utf-16-le", "\ufeff"),
        ("utf-16-be", "\ufeff"),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.CSV.gz"])
def test_records_are_copied_as_they_were_written(encoding, bom, name):
    head, foot = f"{bom}Study 7;;;\r\n\r\nid;µ;type;note\r\n", "\r\nSource: the lab\r\n"
    notes = ['"two\nlines; ""quoted"""', '5" disk', " =1+1 ", '""']
    records = [f"{i:05};180,{i}0;{'None' if i % 2 else 'NA'};{notes[i % 4]}\r\n" for i in range(20)]
    pack, unpack = (gzip.compress, gzip.decompress) if name.endswith("gz") else (bytes, bytes)
    saved(name, pack((head + "".join(records) + foot).encode(encoding)))
    result = sample(name, f"in-{name}", 6, classes="type", removed=f"out-{name}")
    assert [count["label"] for count in result.facts()["classes"]] == [None, "None"]
    for side, wanted in (("in", True), ("out", False)):
        kept = [record for i, record in enumerate(records) if (i in chosen(result)) == wanted]
        written = unpack(Path(f"{side}-{name}").read_bytes())
        assert written == (head + "".join(kept) + foot).encode(encoding)


def test_random_tables_are_cut_as_pythons_csv_module_cuts_them():
    rng = random.Random(0)
    for _ in range(60):
        separator, end = rng.choice(",;\t"), rng.choice(["\n", "\r\n"])
        words = ["a" + "".join(rng.choices('b,;\t"\n\r é', k=rng.randrange(4))) for _ in range(30)]
        rows = [[repr(rng.random()), word, str(rng.randrange(99))] for word in words]
        text = io.StringIO()
        quoting = csv.QUOTE_ALL if end == "\n" else csv.QUOTE_MINIMAL
        writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
        writer.writerows([["x", "word", "n"], *rows])
        source = formats.read(saved("a.csv", text.getvalue()), Reading())
        assert [list(row.values()) for row in source.text.to_pylist()] == rows
        source.copy(np.arange(30), Path("b.csv"))
        assert Path("b.csv").read_bytes() == Path("a.csv").read_bytes()


def test_damaged_text_is_read_or_refused_but_never_crashes(frame):
    rng, clean, outcomes = random.Random(1), text_of(frame.head(8)), set()
    for _ in range(150):
        text = list(clean[: rng.choice([10, 40, 70, None])])
        for _ in range(rng.randrange(8)):
            text[rng.randrange(len(text))] = rng.choice(['"', ",", "\n", "\r", ";", "", "\0", "-"])
        try:
            source = formats.read(saved("a.csv", "".join(text)), Reading())
            source.table(np.arange(source.n_rows))
            outcomes.add("read")
        except ValueError as error:
            outcomes.add(str(error)[:17])
    assert outcomes == {"read", "Cannot read a.csv"}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1,5;2,25\n3,5;4,75\n", {"V1": [1.5, 3.5], "V2": [2.25, 4.75]}),
        ("x\n1,5\n2\n2,25\n", {"x": [1.5, 2, 2.25]}),
        ("x;y\n1.234;0,5\n987;1,5\n", {"x": [1234, 987], "y": [0.5, 1.5]}),
        ('x,y\n"1,234",0.5\n987,1.5\n', {"x": [1234, 987], "y": [0.5, 1.5]}),
        ("x,x\n1,2\n3,5\n", {"x": [1, 3], "x (2)": [2, 5]}),
        ("0,1\n.5,2\n3,.25\n", {"0": [0.5, 3], "1": [2, 0.25]}),
        ("0,1\n1,1\n0,1\n", {"V1": [0, 1, 0], "V2": [1, 1, 1]}),
        ("id,0,30,60\na,5,3,4\nb,2,6,1\n", {"0": [5, 2], "30": [3, 6], "60": [4, 1]}),
        ("Study 7\n1.5,2\n3,4\n5,7\n", {"V1": [1.5, 3, 5], "V2": [2, 4, 7]}),
        ("  x    y\n  1  2.5\n 10   -3\n", {"x": [1, 10], "y": [2.5, -3]}),
        ("x,ok,day\n1,TRUE,31.01.2024\n2,false,01.02.2024\n", {"x": [1, 2], "ok": [True, False]}),
        ("who,x\nAl,1\nBo,2\nMax,4\n", {"x": [1, 2, 4]}),
        ("x\n１２\n1e1\n-inf\n", {"x": [12, 10, -np.inf]}),
    ],
)
def test_small_files(text, columns):
    assert numbers(saved("a.csv", text)) == columns


def test_the_user_decides_what_cells_cannot_show():
    path = saved("a.csv", 'x,y\n"1,234",1\n987,2\n')
    assert numbers(path, decimal=".")["x"] == [1234, 987]
    assert numbers(path, decimal=",")["x"] == [1.234, 987]
    assert numbers(saved("a.csv", "7,3\n1,2\n"), header=True) == {"7": [1], "3": [2]}
    assert numbers(saved("a.csv", "1,2,3\n6,5,4\n"), header=False)["V3"] == [3, 4]


def test_missing_values_and_short_rows():
    path = saved("a.csv", "x,y\n1,NA\n2,\n3,#N/A\n4,5\n5\n6,7\n7,8\n8,9\n")
    np.testing.assert_equal(numbers(path)["y"], [np.nan] * 3 + [5, np.nan, 7, 8, 9])
    assert "Too short, so read as ending in empty cells: line 6" in said(sample(path, "b.csv", 4))


def test_no_header(frame):
    result = sample(saved("a.csv", text_of(frame, header=False)), "b.csv", classes="V5")
    assert chosen(result) == expected(frame, classes="type")
    assert "no header" in said(result)
    assert len(Path("b.csv").read_text("utf-8").splitlines()) == 12


@pytest.mark.parametrize("label", ["East Total", "Mean value", "Group average", "Overall"])
def test_subtotals_are_named(frame, label):
    result = sample(saved("a.csv", inserted(text_of(frame), 30, f"{label},1,2,3,\n")), "b.csv")
    assert "labelled like totals: line 31" in said(result)


def test_utf8_is_never_taken_for_windows_1252(here):
    rows = "".join(f"P{i:03},treated,2024-01-05,{i},−{i}.5\n" for i in range(60))
    path = saved("a.csv", "patient,group,visit,age,change\n" + rows)
    assert numbers(path)["change"] == [-i - 0.5 for i in range(60)]


def test_a_record_without_numbers_is_not_copied_as_a_footnote_or_units(frame):
    named = frame.assign(id=[f"Ann B{'e' * i}" for i in range(60)])
    for text in (text_of(frame) + "\nP999,,,,\n", text_of(named) + "Jane Doe,,,,\n"):
        assert sample(saved("a.csv", text), "b.csv").facts()["rows"] == 61
    with pytest.raises(ValueError, match="line 2, column 'CD4': 'ND'"):
        sample(saved("a.csv", inserted(text_of(frame), 1, "P900,ND,ND,ND,\n")), "b.csv")


def test_an_assay_mostly_below_its_limit_is_not_passed_over_as_text(frame):
    frame["CD4"] = [*frame["CD4"][:15], *["<LOD"] * 45]
    with pytest.raises(ValueError, match="line 17, column 'CD4': '<LOD'"):
        sample(saved("a.csv", text_of(frame)), "b.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        ("x,y\n", "no rows"),
        ("x,y\na,b\nc,d\n", "no numeric column"),
        ('x,y\n"a\nb",2\nc,<0.5\nd,6\n', "line 4, column 'y': '<0.5'"),
        ("x,y,z\nP1,failed,T\nP2,2,T\nP3,3,T\nP4,5,T\n", "line 2, column 'y': 'failed'"),
        ("x,y\n1,2\n3,4\nx,y\n5,6\n7,8\n", "line 4, column 'x': 'x'"),
        ("x;y\n1,5;2\n2.5;3\n3,5;4\n", "line 3, column 'x': '2.5'"),
        ('x,y\n"1,234",1\n987,2\n', "line 2, column 'x': '1,234' .* --decimal"),
        ("x;y\n1.234;1\n987;2\n", "line 2, column 'x': '1.234' .* --decimal"),
        ("x,y\n1,2\n3,4,5\n6,7\n8,9\n", "Line 3 has 3 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "has 2 names, but the rows have 4"),
        ('x,y\n1,2\n3,"4\n5,6\n', "Line 3 opens a quote"),
        (bytes(range(256)) * 9, "not text"),
    ],
)
def test_bad_files_get_a_message(content, message):
    with pytest.raises(ValueError, match=message):
        sample(saved("a.csv", content), "b.csv", 1)
    assert not Path("b.csv").exists()


def test_a_column_with_stray_text_can_be_excluded():
    path = saved("a.csv", "x,y\n1,2\n3,<0.5\n5,6\n")
    assert sample(path, "b.csv", 2, exclude="y").facts()["skipped"] == {"y": "excluded"}


def test_limits(monkeypatch):
    with pytest.raises(ValueError, match="not a whole gzip file"):
        numbers(saved("a.csv.gz", gzip.compress(b"x\n1\n2\n" * 99)[:-12]))
    with pytest.raises(ValueError, match="200,001 columns"):
        numbers(saved("a.csv", "1," * 200_000 + "1\n"))
    monkeypatch.setattr(limits, "INFLATION_FROM_BYTES", 10**6)
    with pytest.raises(ValueError, match="inflates to more than 500 times"):
        numbers(saved("a.csv.gz", gzip.compress(b"1\n" * 10**6)))
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 5)
    with pytest.raises(ValueError, match="the limit for this format"):
        numbers(saved("a.csv", "x\n1\n2\n"))


@pytest.mark.parametrize("name", ["flowjo_scale_values.csv", "r_writecsv_rownames.csv"])
def test_real_exports(real_data, name):
    path = real_data / "files" / name
    result = sample(path, "a.csv", 100, n_trials=5)
    frame = pd.read_csv(path, index_col=0 if name.startswith("r_") else None)
    assert chosen(result) == expected(frame, 100, n_trials=5)
    header, *records = path.read_bytes().splitlines(keepends=True)
    assert Path("a.csv").read_bytes() == b"".join([header, *(records[i] for i in chosen(result))])
