"""The Python module, with the libraries that take its results."""

import gc
import signal
import subprocess
import sys
import time

import duckdb
import pandas
import polars
import pyarrow
import pytest
from conftest import MARKUP, ROOT

import warcgraph

ENDLESS = "select sum(value % 7) from generate_series(1, 100000000000000)"


def test_every_library_takes_the_rows_that_are_in_the_files(coast):
    query = "select * from backlinks order by target, source"
    files = query.replace("backlinks", f"'{coast}/backlinks/*.parquet'")
    expected = duckdb.sql(f"select source from ({files})").to_arrow_table()["source"].to_pylist()
    rows = warcgraph.open(coast, memory="1GB", threads=2).sql(query)
    gc.collect()
    assert len(expected) == 100
    assert pyarrow.table(rows)["source"].to_pylist() == expected
    assert pandas.DataFrame.from_arrow(rows)["source"].tolist() == expected
    assert polars.DataFrame(rows)["source"].to_list() == expected
    assert [source for (source,) in duckdb.sql("select source from rows").fetchall()] == expected
    assert rows.to_pandas()["source"].tolist() == rows.to_polars()["source"].to_list() == expected


def test_lookups_search_and_get(coast):
    dataset = warcgraph.open(coast)
    assert dataset.backlinks("https://tides.example/").to_arrow().num_rows == 15
    distances = dataset.backlinks("https://tides.example/", hops=3).to_pandas().set_index("source").distance
    assert distances.filter(like="bakery.example/recipe").tolist() == [3]
    assert dataset.backlinks(domain="absent.example").to_pandas().empty
    assert "museum.example" in dataset.search("museum").to_pandas().url.str.cat()
    assert dataset.get("https://tides.example/", at="2025-01").startswith(b"<!DOCTYPE html>")
    assert {"pages", "backlinks", "trends"} <= set(dataset.tables)
    assert warcgraph.sql(f"select count(*) from read_pages('{ROOT}/data/sample')").to_polars().item() == 75


def test_a_statement_runs_once_and_a_query_sees_the_latest_state(tmp_path):
    (tmp_path / "a.csv").write_text("source,target\na,b\n")
    (tmp_path / "b.csv").write_text("source,target\nc,b\n")
    dataset = warcgraph.build(tmp_path / "a.csv", tmp_path / "out")
    made = dataset.sql("create table notes as select 1 as n")
    added = dataset.sql("insert into notes values (2)")
    assert (repr(made), added.to_polars().item(), added.to_polars().item()) == ("", 1, 1)
    assert dataset.sql("select sum(n) from notes").to_polars().item() == 3
    rows = dataset.backlinks("b")
    warcgraph.build([tmp_path / "b.csv"], tmp_path / "out")
    assert rows.to_polars()["source"].to_list() == ["a", "c"]


def test_tables_lists_a_model_that_was_stored_after_open(tmp_path):
    (tmp_path / "a.csv").write_text("source,target\na,b\n")
    (tmp_path / "sources.sql").write_text("select source from edges")
    dataset = warcgraph.build(tmp_path / "a.csv", tmp_path / "out")
    dataset.run(tmp_path / "sources.sql")
    assert "sources" in dataset.tables


def test_mistakes_raise_and_damage_warns(tmp_path, coast):
    dataset = warcgraph.open(coast)
    with pytest.raises(warcgraph.Error, match="no dataset there"):
        warcgraph.open(tmp_path / "absent")
    with pytest.raises(warcgraph.Error, match="absent.warc"):
        warcgraph.build("absent.warc", tmp_path / "out")
    with pytest.raises(warcgraph.Error, match="nonsense"):
        dataset.sql("select nonsense from pages")
    with pytest.raises(warcgraph.Error, match="Cast error"):
        dataset.sql("select cast(url as int) from pages").to_pandas()
    with pytest.raises(ValueError, match="one of url, host and domain"):
        dataset.backlinks()
    with pytest.raises(ValueError, match="no-dynamic"):
        warcgraph.build([], coast, urls="tidy")
    (tmp_path / "a.csv").write_text("source,target\na,b\nc,\n")
    with pytest.warns(UserWarning, match="problems lists 1"):
        warcgraph.build(tmp_path / "a.csv", tmp_path / "out")


def test_a_display_shows_text_as_text_and_only_the_first_rows(hostile):
    dataset = warcgraph.open(hostile)
    shown = dataset.sql("select title from pages")._repr_html_()
    assert "&lt;script&gt;" in shown and "<script" not in shown
    assert MARKUP in repr(dataset.sql("select title from pages"))
    assert repr(dataset.sql("select chr(27) as c")) == "c\n\\u001b"
    assert dataset.sql("select * from generate_series(1, 100000000000000)")._repr_html_().count("<td>") == 20


@pytest.mark.parametrize("taking", ["rows.to_arrow()", "pyarrow.table(rows)", "print(rows)"])
def test_ctrl_c_stops_a_query_and_leaves_the_session_usable(taking):
    program = f"""
import pyarrow, time, warcgraph
rows = warcgraph.sql("{ENDLESS}")
try:
    print("running", flush=True)
    try:
        {taking}
    finally:
        time.sleep(0)
except KeyboardInterrupt:
    time.sleep(0.5)
    before = time.process_time()
    time.sleep(0.5)
    print(time.process_time() - before < 0.2, warcgraph.sql("select 7").to_arrow()[0][0])
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "running\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "True 7\n"
        finally:
            child.kill()


def test_the_stubs_describe_the_module(tmp_path):
    (tmp_path / "allowed").write_text("warcgraph.warcgraph\n")
    command = [
        sys.executable,
        "-m",
        "mypy.stubtest",
        "warcgraph",
        "--allowlist",
        "allowed",
        "--ignore-unused-allowlist",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def test_a_dataset_stays_put_when_the_directory_changes(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("source,target\na,b\n")
    monkeypatch.chdir(tmp_path)
    dataset = warcgraph.build("a.csv", "out")
    monkeypatch.chdir(tmp_path.parent)
    dataset.run("two_hop")
    assert (tmp_path / "out/two_hop").is_dir()


def test_a_forked_process_is_told_why_it_cannot_work():
    program = "import os, warcgraph\nwarcgraph.sql('select 1')\n"
    program += "os.wait() if os.fork() else warcgraph.sql('select 1')"
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=False
    )
    assert "spawn" in result.stderr
