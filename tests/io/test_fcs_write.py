import os

import flowio
import numpy as np
import pytest

from opdis_gpu._io import fcs

from .fcs_files import (
    DATA_AT,
    NAMES,
    VALUES,
    build,
    data_segment,
    keywords,
    scaled,
    segment,
    stored,
)

ROWS = np.array([0, 3, 4, 39])
SPILL = "2,CD4,CD8,1,0.1,0.2,1"
MOVED = {"tot", "nextdata", "begindata", "enddata", "beginstext", "endstext"}
MOVED |= {"beginanalysis", "endanalysis"}
# Each file's shape, and a word from each of its notes.
REAL = {
    "attune_G11.fcs": (5785, 12, ["$VOL", "$ORIGINALITY"]),
    "calibur_fcs2_int_log_gain.fcs": (13367, 8, []),
    "coulter_two_datasets.lmd": (18110, 8, ["more than one data set", "protocol"]),
    "cyflow_cube8.fcs": (725, 10, ["$VOL", "settings"]),
    "cytek_xp5.fcs": (23126, 8, []),
    "cytof_raw.fcs": (6450, 55, []),
    "fortessa.fcs": (11585, 11, []),
    "macsquant_fcs31.fcs": (8129, 9, ["$VOL", "$ORIGINALITY"]),
}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.fcs"


@pytest.fixture
def made(tmp_path):
    return lambda name, *args, **options: fcs.FcsFile(build(tmp_path / name, *args, **options))


def events(path):
    return flowio.FlowData(path).as_array(preprocess=False)


@pytest.mark.filterwarnings("ignore:FCS file .* reported incorrect data offset")
@pytest.mark.parametrize("name", REAL)
def test_instrument_files(real_data, out, name):
    path = real_data / "files" / name
    count, width, notes = REAL[name]
    file = fcs.FcsFile(path)
    assert (file.n_rows, len(file.names)) == (count, width)
    assert all(word in note for word, note in zip(notes, file.notes, strict=True))
    rows = np.sort(np.random.default_rng(0).choice(count, 300, replace=False))
    file.write_events(rows, out)

    size = len(data_segment(out)) // 300
    records = np.frombuffer(data_segment(path)[: count * size], np.uint8).reshape(count, size)
    assert data_segment(out) == records[rows].tobytes()

    only_text = "cytek" in name  # flowio cannot read 24-bit integers
    before = flowio.FlowData(path, ignore_offset_error=True, nextdata_offset=0, only_text=only_text)
    after = flowio.FlowData(out, only_text=only_text)
    assert after.event_count == 300
    assert list(after.text) == list(before.text)
    assert {key for key in before.text if before.text[key] != after.text[key]} <= MOVED
    assert (file.names, file.labels) == (before.pnn_labels, before.pns_labels)
    if only_text:
        expected = records.reshape(count, width, 3) @ [65536, 256, 1]
        np.testing.assert_array_equal(stored(file), expected)
    else:
        np.testing.assert_array_equal(stored(file), before.as_array(preprocess=False))
        np.testing.assert_allclose(scaled(file), before.as_array(), rtol=1e-12)
        np.testing.assert_array_equal(after.as_array(), before.as_array()[rows])


@pytest.mark.parametrize("version", ["2.0", "3.0", "3.1", "3.2"])
@pytest.mark.parametrize("rows", [ROWS, ROWS[::-1], ROWS[:0]])
def test_every_version_is_kept(made, out, version, rows):
    made("in", version=version, header=(0, 1)).write_events(rows, out)
    assert flowio.FlowData(out).version == version
    np.testing.assert_array_equal(events(out), VALUES[rows])
    np.testing.assert_array_equal(stored(fcs.FcsFile(out)), VALUES[rows])


def test_offsets_are_true_where_they_gain_a_digit(made, out):
    for length in range(560, 760):
        made("in", words={"$COM": "x" * length}).write_events(ROWS, out)
        assert events(out).shape == (4, 3)


def test_supplemental_keywords_are_read_and_kept(made, out):
    extra = segment({"$P2S": "helper", "$SPILLOVER": SPILL})
    at = DATA_AT + VALUES.nbytes
    file = made("in", words={"$BEGINSTEXT": at, "$ENDSTEXT": at + len(extra) - 1}, tail=extra)
    assert (file.labels[1], file.notes) == ("helper", [])
    file.write_events(ROWS, out)
    text = flowio.FlowData(out).text
    assert out.read_bytes()[int(text["beginstext"]) : int(text["endstext"]) + 1] == extra


@pytest.mark.parametrize(
    ("words", "note"),
    [
        ({"INDEX SORTING LOCATIONS": "0,0;0,1;"}, "index-sort wells"),
        ({"$LOST": 7, "$ABRT": 0}, "counts in $LOST are"),
        ({"$BEGINANALYSIS": 1500, "$ENDANALYSIS": 1600}, "ANALYSIS"),
        ({"$BEGINSTEXT": 9000, "$ENDSTEXT": 9100}, "supplemental TEXT"),
    ],
)
def test_notes(made, out, words, note):
    file = made("in", words=words)
    assert [note in sentence for sentence in file.notes] == [True]
    file.write_events(ROWS, out)
    assert flowio.FlowData(out).analysis == {}


@pytest.mark.parametrize("version", ["2.0", "3.1"])
def test_events_past_the_headers_largest_offset(tmp_path, out, version):
    count = 4_200_000
    words = keywords(count=count, kind="D", bits=64)
    words |= {"$BEGINDATA": DATA_AT, "$ENDDATA": DATA_AT + 24 * count - 1}
    path = build(tmp_path / "in", b"", words, version, header=(-DATA_AT, 1 - DATA_AT), tail=b"")
    with path.open("r+b") as file:
        file.seek(DATA_AT + 24 * (count - 1))
        file.write(np.array([1, 2, 3], "<f8").tobytes())
    fcs.FcsFile(path).write_events(np.arange(1, count), out)
    written = flowio.FlowData(out)
    assert (written.header["data_start"], written.header["data_stop"]) == (0, 0)
    assert (len(written.events), list(written.events[-4:])) == (3 * (count - 1), [0, 1, 2, 3])
    assert fcs.FcsFile(out).stored(2)[-2:].tolist() == [0, 3]
    path.unlink()
    out.unlink()


def test_the_source_is_never_overwritten_or_read_stale(made, out):
    file = made("in")
    with pytest.raises(ValueError, match="is the input"):
        file.write_events(ROWS, file.path)
    with pytest.raises(ValueError, match="is the input"):
        fcs.write_pooled([(made("other"), ROWS), (file, ROWS)], file.path)
    with pytest.raises(ValueError, match="only the events 0 to 39"):
        file.write_events(ROWS + 1, out)
    np.testing.assert_array_equal(stored(file), VALUES)
    os.utime(file.path, (1, 1))
    with pytest.raises(ValueError, match="has changed"):
        file.write_events(ROWS, out)


def test_pooling_matches_channels_by_name_in_either_byte_order(made, out):
    first = made("a", words={"$SPILLOVER": SPILL, "$FIL": "a"})
    words = keywords(NAMES[::-1], order="4,3,2,1")
    words |= {"SPILL": "2,CD8,CD4,1.0,0.20,0.1,1", "$P1R": 4096, "$FIL": "b"}
    second = made("b", (2 * VALUES[:, ::-1]).astype(">f4").tobytes(), words)
    (note,) = fcs.write_pooled([(first, ROWS), (second, ROWS[:2])], out)
    np.testing.assert_array_equal(events(out), np.vstack([VALUES[ROWS], 2 * VALUES[ROWS[:2]]]))
    pooled = flowio.FlowData(out)
    assert (pooled.pnr_values, pooled.text["spillover"]) == ([1024, 1024, 4096], SPILL)
    assert "keywords of a" in note
    assert "$FIL" in note


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ({"$P3N": "CD19"}, "only one of them has the channel 'CD19', 'CD8'"),
        ({"$DATATYPE": "F"}, "data type .* is I in one and F in the other"),
        ({"$P1B": 16, "$P2B": 48}, "width"),
        ({"$P1R": 1024}, "range"),
        ({"$P2E": "4,1"}, "amplifier"),
        ({"$P2G": 2}, "gain .* of 'CD4' is 1.0 in one and 2.0 in the other"),
        ({"$TIMESTEP": 0.1}, "time step"),
        ({"$P2S": "CD3"}, "labelled 'helper' in one and 'CD3'"),
        ({"$SPILLOVER": "2,CD4,CD8,1,0.2,0.1,1"}, "spillover"),
        ({"$SPILLOVER": None}, "spillover"),
        ({"$DFC2TO3": 5}, "spillover"),
    ],
)
def test_pooling_refuses_events_that_mean_different_things(made, out, words, cause):
    common = keywords(["Time", "CD4", "CD8"], kind="I") | {"$SPILLOVER": SPILL, "$P2S": "helper"}
    parts = [(made("a", words=common), ROWS), (made("b", words=common | words), ROWS)]
    with pytest.raises(ValueError, match=f"a and b cannot share one FCS file: .*{cause}"):
        fcs.write_pooled(parts, out)
    assert not out.exists()


@pytest.mark.parametrize(("value", "kind"), [(0.5, "F"), (180.34, "D"), (1e300, "D")])
def test_a_table_is_exported_without_rounding(out, value, kind):
    columns = [np.array([value, np.nan, -np.inf]), np.array([-3, 0, 7]), np.array([1, 0, 1], bool)]
    fcs.write_table(["µ/\\|", "a,b", ""], columns, out)
    written = flowio.FlowData(out)
    assert (written.data_type, written.pnn_labels) == (kind, ["µ/\\|", "a_b", "P3"])
    assert (written.pns_labels[1], written.pnr_values[1]) == ("a,b", 8)
    np.testing.assert_array_equal(written.as_array(), np.column_stack(columns))
    np.testing.assert_array_equal(scaled(fcs.FcsFile(out)), np.column_stack(columns))


@pytest.mark.parametrize(("column", "cause"), [(["T"], "only numbers"), ([2**53 + 1], "round")])
def test_columns_that_fcs_cannot_hold(out, column, cause):
    with pytest.raises(ValueError, match=f"{cause}.* column 'id'"):
        fcs.write_table(["x", "id"], [[1.0], column], out)
    assert not out.exists()
