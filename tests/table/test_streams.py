"""Arrow streams and Hugging Face datasets give the rows that the same table in memory gives."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import opdis_gpu as og

RNG = np.random.default_rng(0)
TABLE = pa.table(
    {
        "x": RNG.normal(size=300),
        "site": RNG.choice(["north", "south"], 300),
        "label": RNG.choice(["neg", "pos"], 300, p=[0.8, 0.2]),
    }
)


def rows_of(data, **options):
    return og.downsample(data, 30, classes="label", rng=1, **options).indices.tolist()


class Stream:
    """Nothing but Arrow's interface."""

    def __arrow_c_stream__(self, requested_schema=None):
        return TABLE.__arrow_c_stream__(requested_schema)


def relation():
    return pytest.importorskip("duckdb").from_arrow(TABLE).filter("x > -99")


@pytest.mark.parametrize("make", [lambda: TABLE.to_reader(70), Stream, relation])
def test_a_stream_is_read_once_and_given_back_as_an_arrow_table(make):
    result, rows = og.downsample(make(), 30, classes="label", rng=1), rows_of(TABLE)
    assert result.reduced.to_pydict() == TABLE.take(rows).to_pydict()
    assert result.removed["x"].to_pylist() == np.delete(TABLE["x"].to_numpy(), rows).tolist()
    assert "30 of 300" in str(result)
    assert [len(part) for part in og.split(make(), 3).parts.values()] == [100] * 3


def test_a_stream_that_is_used_up_or_fails_gives_no_sample():
    stream = TABLE.to_reader()
    stream.read_all()
    with pytest.raises(ValueError, match="no rows"):
        og.downsample(stream, 5)

    def failing():
        yield from TABLE.to_batches()
        raise OSError("The connection was lost.")

    with pytest.raises(OSError, match="connection was lost"):
        og.downsample(pa.RecordBatchReader.from_batches(TABLE.schema, failing()), 5)


@pytest.fixture
def dataset():
    datasets = pytest.importorskip("datasets")
    columns = TABLE.to_pydict() | {"file": [{"bytes": b"?", "size": 1}] * 300}
    features = datasets.Dataset.from_dict(columns).features
    features["label"] = datasets.ClassLabel(names=["neg", "pos"])
    return datasets.Dataset.from_dict(columns, features)


@pytest.mark.parametrize("order", [np.arange(300), np.arange(50, 250), RNG.permutation(300)[:200]])
def test_a_hugging_face_dataset_is_given_back_as_one(dataset, order):
    data = dataset.select(order).with_format("numpy", columns=["x"])
    result, rows = og.downsample(data, 30, classes="label", rng=1), rows_of(TABLE.take(order))
    assert result.indices.tolist() == rows
    assert {count.label for count in result.classes} == {"neg", "pos"}
    assert [*result.skipped] == ["file"]
    assert (result.reduced.features, result.reduced.format) == (data.features, data.format)
    assert result.reduced.to_dict() == dataset.select(order[rows]).to_dict()
    assert result.removed.to_dict() == dataset.select(np.delete(order, rows)).to_dict()
    assert {type(part) for part in og.split(data, 2).parts.values()} == {type(data)}


def test_a_pickled_result_holds_no_other_row_of_a_dataset(dataset):
    data = dataset.add_column("name", [f"secret{i}z" for i in range(300)])
    result = og.downsample(data, 10, classes="label", within_classes=True)
    stored = pickle.dumps(result)
    assert [i for i in range(300) if b"secret%dz" % i in stored] == result.indices.tolist()
    assert pickle.loads(stored).reduced.to_dict() == result.reduced.to_dict()


def test_a_dataset_s_column_is_a_sequence(dataset):
    result = og.downsample(dataset, 30)
    assert result.estimate(result.reduced["x"]).mean == pytest.approx(
        np.mean(dataset["x"]), abs=0.3
    )


def test_unlabelled_rows_and_several_splits(dataset):
    import datasets

    features = datasets.Features({"label": dataset.features["label"]})
    data = datasets.Dataset.from_dict({"label": [0, 1, -1] * 4}, features)
    assert [c.label for c in og.downsample(data, 3, classes="label").classes] == [
        "neg",
        "pos",
        None,
    ]
    with pytest.raises(TypeError, match="Pass one split"):
        og.downsample(datasets.DatasetDict(train=dataset), 5)
