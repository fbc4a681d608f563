import numpy as np
import pytest

import hushfit
from hushfit import linking
from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.statistics.residual_graph import count_edges
from hushfit.tables import open_table


def read(tmp_path, text, columns=None, id="id"):
    path = tmp_path / "table.csv"
    path.write_text(text, encoding="utf-8")
    return linking.records_of(open_table(path), columns or {"x": "number"}, id)


def test_ids_are_canonical_and_may_be_missing(tmp_path):
    _, records = read(tmp_path, "ID,x\n007,1\nA7,\n,3\nNA,4\n 8.0 ,5\ne\u0301,6\n")
    assert records.ids == ["7", "a7", None, None, "8", "\u00e9"]
    assert records.complete.tolist() == [True, False, False, False, True, True]


@pytest.mark.parametrize("name", ["id", "ID"])
def test_the_id_can_be_a_model_column_too(tmp_path, name):
    batch, records = read(tmp_path, "id,x\n01,1\n2,2\n", {name: "number"})
    assert records.ids == ["1", "2"]
    assert {key: values.tolist() for key, values in batch.items()} == {name: [1, 2]}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("id,x\nb7,1\n,2\nb7 ,\n", "duplicate: 'b7' is on 2 rows"),
        ("id,x\n\u00e9,1\ne\u0301,2\n", "duplicate"),
        ("id,x\n,1\nNA,2\n", "is empty"),
        ("key,x\n1,1\n", "no column 'id'"),
        ("id,x\n1,1\n2,1\n3,1\n4,1\n", "at most 3"),
    ],
)
def test_bad_ids_are_named(tmp_path, monkeypatch, text, complaint):
    monkeypatch.setattr(linking, "MOST_IDS", 3)
    with pytest.raises(BadInput, match=complaint):
        read(tmp_path, text)


@pytest.mark.parametrize("order_by", ["predicted", "rows", "id"])
def test_a_matched_score_equals_that_of_the_joined_table(order_by):
    rng = np.random.default_rng(1)
    f, y = rng.normal(size=(2, 120))
    y[50] = np.nan
    a, b = rng.permutation(100), rng.permutation(np.arange(30, 120))
    parties = {"a": {"id": a, "f": f[a]}, "b": {"id": [str(n) for n in b], "y": y[b]}}
    score = hushfit.score("f", "y", parties=parties, id="id", order_by=order_by, seed=0)
    joined = a[(a >= 30) & (a != 50)]
    keys = {"predicted": f[joined], "rows": np.arange(69), "id": joined}[order_by]
    assert (score.n, score.dropped) == (69, 1)
    assert score.edges == count_edges((y - f)[joined[np.argsort(keys)]])


@pytest.mark.parametrize(
    ("id", "complaint"), [("id", "too few IDs match"), (None, "a has 12 rows")]
)
def test_tables_that_do_not_pair_up_are_refused(id, complaint):
    a, b = np.arange(12), np.arange(20, 40)
    with pytest.raises(Refusal, match=complaint):
        hushfit.score("f", "y", parties={"a": {"id": a, "f": a}, "b": {"id": b, "y": b}}, id=id)
