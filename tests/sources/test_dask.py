"""Dask frames, on threads and on a cluster of two processes."""

import logging
import os
from pathlib import Path

import cloudpickle
import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from same import assert_same, refusal, survey

import nbreg

MODEL = "wage ~ educ + log(sales) + region\nse: cluster firm"
FRAME = survey(400)


def test_a_worker_is_lost_in_the_middle_of_a_fit(tmp_path):
    fuse = tmp_path / "fuse"

    def crash_once(part, partition_info=None):
        if partition_info and partition_info["number"] == 9:
            try:
                fuse.rename(fuse.with_name(f"lost-{os.getpid()}"))
            except FileNotFoundError:
                return part
            os._exit(1)
        return part

    frame = dd.from_pandas(FRAME, 12).map_partitions(crash_once, meta=FRAME[:0])
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        workers = client.run(os.getpid).values()
        model = nbreg.Model(MODEL, frame)
        fuse.touch()
        assert_same(model.fit(), nbreg.regress(MODEL, FRAME))
        (lost,) = Path(tmp_path).glob("lost-*")
        assert int(lost.name.removeprefix("lost-")) in workers
        assert "negative" in refusal("wage ~ educ", frame, weights="wage")


def test_tasks_do_not_carry_the_frame():
    def shipped(rows):
        m = nbreg.regress("wage ~ educ", dd.from_pandas(survey(rows), 2))
        return len(cloudpickle.dumps(m.fit.sample))

    assert shipped(20_000) < shipped(1_000) + 2_000


def test_a_named_index_is_a_column_and_later_edits_do_not_reach_the_model():
    frame = dd.from_pandas(FRAME.set_index("firm"), 3)
    model = nbreg.Model(MODEL, frame)
    frame["wage"] = 0
    assert_same(model.fit(), nbreg.regress(MODEL, FRAME))


def test_categories_have_their_own_order_only_where_all_partitions_share_it():
    late = pd.concat([FRAME[FRAME.region != "NA"], FRAME[FRAME.region == "NA"]], ignore_index=True)
    unknown = dd.from_pandas(late, 4).astype({"region": "category"})
    assert_same(nbreg.regress(MODEL, unknown), nbreg.regress(MODEL, FRAME))
    own = late.astype({"region": pd.CategoricalDtype(["Süd", "NA", "None"])})
    assert_same(nbreg.regress(MODEL, dd.from_pandas(own, 4)), nbreg.regress(MODEL, own))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("fate", ["vanished", "damaged", "other columns", "other rows"])
def test_a_file_that_is_no_longer_as_it_was_read(tmp_path, kind, fate):
    path = tmp_path / f"d.{kind}"
    getattr(FRAME, f"to_{kind}")(path)
    model = nbreg.Model("wage ~ educ", getattr(dd, f"read_{kind}")(path))
    if fate == "vanished":
        path.unlink()
    elif fate == "damaged":
        path.write_bytes(b"\xff" * 100)
    else:
        getattr(FRAME[["firm"]] if fate == "other columns" else FRAME[9:], f"to_{kind}")(path)
    with pytest.raises(nbreg.NbregError, match="rewritten"):
        model.fit()
