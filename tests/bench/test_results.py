import dataclasses
import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from comm_ops.bench import table
from comm_ops.bench.baseline import comparison_notes, regressions, require_comparable
from comm_ops.bench.points import Point
from comm_ops.bench.results import (
    BenchResult,
    Row,
    Timing,
    at_median_placements,
    load_result,
    save_result,
)
from comm_ops.bench.timing import summarise
from comm_ops.errors import UsageError


def timing(*rounds):
    median = float(np.median(rounds))
    return Timing(
        time=median, median=median, p99=max(rounds), round_medians=rounds, iterations=9, wrong=0
    )


def result(**timings):
    row = Row(shape=(8, 4), dtype="float16", size=128, count=64, algbw=2, busbw=1, timings=timings)
    facts = {"op": "all_gather_add", "impl": "aclnn", "device": "cpu", "redop": "none"}
    return BenchResult(**facts, world_size=2, threads=1, pinned=True, machine={}, rows=[row])


@pytest.mark.parametrize(("average", "time"), [("rank0", 4), ("mean", 3.5), ("min", 3), ("max", 4)])
def test_the_median_is_of_the_slowest_rank_in_each_iteration(average, time):
    summary = summarise(np.array([[1.0, 5, 1, 9], [3, 1, 7, 1]]), [2], average)
    assert (summary.time, summary.median, summary.round_medians) == (time, 6, (4, 8))
    assert 8.9 < summary.p99 <= 9


def test_the_table_compares_with_the_fastest_unfused_form():
    run = result(fused=timing(10.0), gloo=timing(900.0), mpi=timing(25.0), compute=timing(7.0))
    names = table.heading(run, run.rows[0])[-2].split()[1:]
    cells = dict(zip(names, table.line(run, run.rows[0]).split(), strict=True))
    assert (cells["speed-up"], cells["exposed"], cells["gloo"]) == ("2.50x", "3.00", "900.0")


@pytest.mark.parametrize(
    ("old", "new", "regressed"),
    [
        ((10, 10, 10), (10.9, 10.9, 10.9), False),
        ((10, 10, 10), (11.1, 11.1, 11.1), True),
        ((8, 10, 16), (13, 13, 13), False),
        ((10, 10, 10), (10, 10, 11, 40, 50), False),
        ((10,), (20,), True),
        ((10, 10, 10), (5, 5, 5), False),
    ],
)
def test_only_a_slow_down_beyond_the_noise_is_a_regression(old, new, regressed):
    assert (
        bool(regressions(result(fused=timing(*old)), result(fused=timing(*new)), 10)) is regressed
    )


def swept(**times):
    """Each contender's times at three placements."""
    placed = {
        placement: {name: timing(float(each[index])) for name, each in times.items()}
        for index, placement in enumerate(["allocated", "0/64", "0/0"])
    }
    run = result(**at_median_placements(placed))
    return dataclasses.replace(run, rows=[dataclasses.replace(run.rows[0], placements=placed)])


def test_the_least_speed_up_has_both_sides_at_one_placement(tmp_path):
    run = swept(fused=(10, 40, 20), ordinary=(90, 50, 30), mpi=(30, 80, 10), gloo=(99, 60, 99))
    names = table.heading(run, run.rows[0])[-2].split()[1:]
    cells = dict(zip(names, table.line(run, run.rows[0]).split(), strict=True))
    assert names[names.index("p99") + 1] == "ordinary" and names[-7:-5] == ["speed-up", "worst"]
    shown = "median worst worst-at ordinary ord-worst ord-worst-at speed-up least least-at"
    assert " ".join(map(cells.get, shown.split())) == (
        "20.00 40.00 0/64 50.00 90.00 allocated 1.50x 0.50x 0/0"
    )
    save_result(run, tmp_path / "run.json")
    assert load_result(tmp_path / "run.json") == run
    (row,) = json.loads((tmp_path / "run.json").read_text())["rows"]
    assert row["worst"]["fused"] == {"median": 40, "at": "0/64"}
    assert row["least_speed_up"] == {"speed_up": 0.5, "at": "0/0"}


def test_a_cliff_at_one_placement_is_a_regression():
    old = swept(fused=(10, 10, 20))
    assert regressions(old, old, 10) == []
    (found,) = regressions(old, swept(fused=(10, 80, 10)), 10)
    assert "worst page offsets 0/64 (were 0/0): 80.00 us, was 20.00 us" in found


def test_a_version_1_baseline_is_compared_with_tensors_as_they_were_allocated():
    old = load_result(Path(__file__).with_name("version_1.json"))

    def later(*times):
        run = swept(fused=times)
        return dataclasses.replace(run, rows=[dataclasses.replace(run.rows[0], shape=(8, 256))])

    assert regressions(old, later(1, 50, 50), 10) == []
    (found,) = regressions(old, later(50, 1, 1), 10)
    assert found.startswith("8x256 float16: 50.00 us, was 1.48 us")
    assert "were compared: allocated" in comparison_notes(old, later(1, 1, 1))[1]


def test_a_baseline_of_something_else_is_refused():
    old = result(fused=timing(1.0))
    with pytest.raises(UsageError, match="has world_size 2, but this run has 4"):
        require_comparable(old, dataclasses.replace(old, world_size=4), [], "old.json")
    with pytest.raises(UsageError, match="none of this run's shapes"):
        require_comparable(old, old, [(Point((8, 4), "float32"), "")], "old.json")


def routed(*times):
    """A chain and its last step, under each of two routings."""
    kinds = itertools.product(("uniform", "hot"), ("chain", "alone"))
    rows = [
        dataclasses.replace(
            result(fused=timing(time)).rows[0], choices={"routing": routing, "mode": 2}, timed=timed
        )
        for (routing, timed), time in zip(kinds, times, strict=False)
    ]
    return dataclasses.replace(result(), rows=rows)


def test_a_baseline_tells_routings_and_parts_of_a_chain_apart(tmp_path):
    save_result(routed(4.0, 2.0, 8.0, 1.0), tmp_path / "old.json")
    old = load_result(tmp_path / "old.json")
    (found,) = regressions(old, routed(4.0, 3.0, 8.0, 1.0), 10)
    assert found.startswith("8x4 float16 routing=uniform mode=2 alone: 3.00 us, was 2.00 us")
    hot = old.rows[-1].point
    require_comparable(old, old, [(hot, "chain")], "old.json")
    with pytest.raises(UsageError, match="none of this run's shapes, dtypes and choices"):
        require_comparable(routed(4.0, 2.0), old, [(hot, "chain")], "old.json")


def test_a_row_with_no_choices_is_stored_without_their_keys(tmp_path):
    save_result(result(fused=timing(1.0)), tmp_path / "run.json")
    (row,) = json.loads((tmp_path / "run.json").read_text())["rows"]
    assert not row.keys() & {"choices", "timed"}


def test_a_result_survives_its_file(tmp_path):
    run = result(fused=timing(1.0, 2.0), gloo=timing(3.0))
    save_result(run, tmp_path / "run.json")
    assert load_result(tmp_path / "run.json") == run


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content.update(bench_schema=3), "upgrade comm-ops"),
        (lambda content: content.pop("bench_schema"), "not a benchmark result"),
        (lambda content: content.pop("op"), "op is missing"),
        (lambda content: content["rows"][0]["timings"].clear(), "no fused time"),
        (lambda content: content["rows"][0]["timings"]["fused"].update(median="nan"), "no fused"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, message):
    path = tmp_path / "run.json"
    save_result(result(fused=timing(1.0)), path)
    content = json.loads(path.read_text())
    damage(content)
    path.write_text(json.dumps(content))
    with pytest.raises(UsageError, match=message):
        load_result(path)
