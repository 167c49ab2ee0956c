"""The Parquet files of a dataset, as pyarrow, pandas, Polars and DuckDB read them with default settings."""

import subprocess
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pandas
import polars
import pyarrow
import pyarrow.compute
import pyarrow.parquet
import pytest
from conftest import BINARY, ROOT, capture

import warcgraph

READERS = {
    "pyarrow": pyarrow.parquet.read_table,
    "pandas": lambda path: pyarrow.Table.from_pandas(pandas.read_parquet(path)),
    "polars": lambda path: polars.read_parquet(path).to_arrow(),
    "duckdb": lambda path: duckdb.read_parquet(str(path)).to_arrow_table(),
}
DATASETS = ["complete_dataset", "empty_dataset", "multi_file_dataset", "cluster_dataset"]
BUILT_IN_MODELS = sorted(path.stem for path in (ROOT / "sql").glob("*.sql"))
CRAWLS = {"2024": "2025-01", "2025.10": "2025-07"}

# The keys follow a column with two leaves, so their leaf indices differ from their column indices.
RANKED_MODEL = """-- order by: Bucket desc, 3 nulls first, source
select named_struct('a', 1, 'b', 2) as pair, nullif(length(target) % 5, 0) as bucket,
    nullif(target_host, 'www.large0.example') as host, source
from backlinks
"""
BACKLINK_KEYS = [
    ("target_domain", False, True),
    ("target_host", False, True),
    ("target", False, False),
    ("source", False, False),
]

NANOSECONDS = "timestamp '2025-01-02 03:04:05.678901234'"
SECONDS = f"arrow_cast({NANOSECONDS}, 'Timestamp(s)')"
INSTANT = datetime(2025, 1, 2, 3, 4, 5, 678901, UTC)
LOCAL_TIME = INSTANT.replace(tzinfo=None)
LOCAL_SECONDS = LOCAL_TIME.replace(microsecond=0)
# For each column: its SQL expression, and the value that every reader must return.
TYPED_COLUMNS = {
    "nanoseconds": (NANOSECONDS, LOCAL_TIME),
    "seconds": (SECONDS, LOCAL_SECONDS),
    "utc_seconds": (f"""arrow_cast({SECONDS}, 'Timestamp(s, "UTC")')""", INSTANT.replace(microsecond=0)),
    "offset_nanoseconds": (f"{NANOSECONDS} at time zone '+02:00'", INSTANT - timedelta(hours=2)),
    "in_list": (f"[{NANOSECONDS}]", [LOCAL_TIME]),
    "in_fixed_size_list": (f"arrow_cast([{SECONDS}], 'FixedSizeList(1 x Timestamp(s))')", [LOCAL_SECONDS]),
    "in_struct": (f"named_struct('time', {SECONDS})", {"time": LOCAL_SECONDS}),
    "in_list_of_structs": (f"[named_struct('time', {SECONDS})]", [{"time": LOCAL_SECONDS}]),
    "in_dictionary": (f"arrow_cast({SECONDS}, 'Dictionary(Int32, Timestamp(s))')", LOCAL_SECONDS),
    "date64": ("arrow_cast(date '2025-01-02', 'Date64')", date(2025, 1, 2)),
    "time_seconds": ("arrow_cast(time '03:04:05', 'Time32(s)')", time(3, 4, 5)),
    "time_nanoseconds": ("time '03:04:05.678901234'", time(3, 4, 5, 678901)),
    "unsigned": ("arrow_cast(18446744073709551615, 'UInt64')", 2**64 - 1),
    "half_float": ("arrow_cast(1.5, 'Float16')", 1.5),
    "wide_decimal": ("arrow_cast(1.5, 'Decimal256(20, 2)')", Decimal("1.50")),
    "untyped": ("null", None),
}


def run_command(*arguments):
    result = subprocess.run([BINARY, *arguments], capture_output=True, text=True, timeout=600, check=False)
    assert result.returncode == 0, result.stderr


@contextmanager
def start_server(*arguments):
    """Starts a scheduler or an executor, and yields its address."""
    with subprocess.Popen([BINARY, *arguments], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split("listening on ")[1].strip()
        finally:
            server.kill()


def write_model(directory, name, query):
    path = directory / f"{name}.sql"
    path.write_text(query)
    return path


def build_generated_dataset(directory, *options):
    """Builds two domains that span row groups, many small domains, and URLs of over 256 bytes."""
    targets = [f"http://www.large{index % 2}.example/{'潮' * 30}/{index}" for index in range(60_000)]
    targets += [f"http://small{index % 5_000}.example/{index}" for index in range(30_000)]
    for part in range(3):
        rows = (f"http://source.example/{index},{targets[index]}\n" for index in range(part, len(targets), 3))
        (directory / f"edges-{part}.csv").write_text("source,target\n" + "".join(rows))
    dataset = directory / "dataset"
    run_command("build", *directory.glob("*.csv"), "-o", dataset, *options)
    models = ["outlinks", "host_graph", write_model(directory, "ranked", RANKED_MODEL)]
    run_command("run", dataset, *models, *options)
    return dataset


@pytest.fixture(scope="module")
def complete_dataset(tmp_path_factory):
    """Has every kind of table, and crawl names that look like numbers."""
    directory = tmp_path_factory.mktemp("complete")
    dataset = directory / "dataset"
    for crawl, sample in CRAWLS.items():
        warcgraph.build(ROOT / "data/sample" / sample, dataset, crawl=crawl, with_=["words", "content"])
    (directory / "redirects.csv").write_text("redirect_title,true_title\nTides,Tide\n")
    warcgraph.trends(ROOT / "data/views/daily.csv", dataset, redirects=directory / "redirects.csv")
    (directory / "categories.csv").write_text("domain,category\ntides.example,ours\n")
    model = write_model(directory, "ranked", RANKED_MODEL)
    run_command("run", dataset, *BUILT_IN_MODELS, model, "--categories", directory / "categories.csv")
    return dataset


@pytest.fixture(scope="module")
def empty_dataset(tmp_path_factory):
    """Has one page and no links."""
    directory = tmp_path_factory.mktemp("empty")
    (directory / "a.warc").write_bytes(capture("http://a.example/", ""))
    dataset = warcgraph.build(directory / "a.warc", directory / "dataset", with_=["words", "content"])
    dataset.run("reverse_links", "domain_ranks", write_model(directory, "ranked", RANKED_MODEL))
    return directory / "dataset"


@pytest.fixture(scope="module")
def multi_file_dataset(tmp_path_factory):
    """Has a `backlinks` that is merged from sorted runs into several files."""
    dataset = build_generated_dataset(tmp_path_factory.mktemp("multi_file"), "--run-edges", "30000")
    assert len(list_files(dataset / "backlinks")) > 1
    return dataset


@pytest.fixture(scope="module")
def cluster_dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    with (
        start_server("scheduler", "--listen", "127.0.0.1:0") as address,
        start_server("executor", "--scheduler", address, "--threads", "2", "--temp-dir", directory / "temp"),
    ):
        return build_generated_dataset(directory, "--cluster", address)


@pytest.fixture
def small_dataset(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\na,b\n")
    warcgraph.build(tmp_path / "edges.csv", tmp_path / "dataset")
    return tmp_path / "dataset"


def list_tables(dataset):
    return sorted(path for path in dataset.iterdir() if path.name not in ("_warcgraph", "packs"))


def list_files(table):
    return [pyarrow.parquet.ParquetFile(path) for path in sorted(table.rglob("*.parquet"))]


def list_row_groups(table):
    """Returns the `(file, row group index)` pairs of a table directory."""
    return [(file, index) for file in list_files(table) for index in range(file.num_row_groups)]


def to_hashable(value):
    if isinstance(value, dict):
        return tuple((key, to_hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(to_hashable, value))
    return value


def count_rows(rows):
    """Returns the multiset of the rows of an Arrow table."""
    columns = [
        map(to_hashable, column.to_pylist()) if column.type.num_fields else column.to_pylist()
        for column in rows.columns
    ]
    return Counter(zip(*columns, strict=True))


def get_declared_keys(file, group_index):
    """Returns the `sorting_columns` of a row group as `(column, descending, nulls_first)`."""
    keys = file.metadata.row_group(group_index).sorting_columns
    return [(file.schema.column(key.column_index).path, key.descending, key.nulls_first) for key in keys]


def is_sorted(rows, keys):
    names, descending, nulls_first = map(list, zip(*keys, strict=True))
    frame = polars.DataFrame(rows.select(names))
    return frame.equals(
        frame.sort(names, descending=descending, nulls_last=[not first for first in nulls_first])
    )


def get_key_columns(table):
    """Returns the columns in the `order by` header of the built-in model of a table directory."""
    path = ROOT / "sql" / f"{table.name}.sql"
    lines = path.read_text().splitlines() if path.exists() else []
    headers = [line.removeprefix("-- order by:") for line in lines if line.startswith("-- order by:")]
    return [key.split()[0] for header in headers for key in header.split(",") if "(" not in key]


def test_complete_dataset_has_a_directory_for_every_table(complete_dataset):
    names = {table.name for table in list_tables(complete_dataset)}
    assert names == set(warcgraph.open(complete_dataset).tables)
    assert names >= {
        *BUILT_IN_MODELS,
        "inputs",
        "content",
        "pageviews",
        "domain_categories",
        "redirect_titles",
    }


@pytest.mark.parametrize("dataset_name", DATASETS)
def test_every_reader_returns_the_rows_of_sql(request, dataset_name):
    dataset = request.getfixturevalue(dataset_name)
    session = warcgraph.open(dataset)
    for table in list_tables(dataset):
        expected = session.sql(f'select * from "{table.name}"').to_arrow()
        expected_rows = count_rows(expected)
        for reader, read_table in READERS.items():
            actual = read_table(table)
            assert actual.column_names == expected.column_names, f"{table.name} in {reader}"
            assert count_rows(actual) == expected_rows, f"{table.name} in {reader}"


@pytest.mark.parametrize("reader", READERS)
def test_numeric_crawl_names_are_read_as_text(complete_dataset, reader):
    for table in ("pages", "edges", "host_graph"):
        assert set(READERS[reader](complete_dataset / table)["crawl"].to_pylist()) == set(CRAWLS), table


@pytest.mark.parametrize("dataset_name", DATASETS)
def test_all_files_of_a_table_have_one_schema(request, dataset_name):
    for table in list_tables(request.getfixturevalue(dataset_name)):
        first, *others = list_files(table)
        for file in others:
            assert file.schema.equals(first.schema), table.name
            assert file.schema_arrow == first.schema_arrow, table.name


@pytest.mark.parametrize("dataset_name", DATASETS)
def test_declared_order_holds_in_its_row_group(request, dataset_name):
    for table in list_tables(request.getfixturevalue(dataset_name)):
        for file, index in list_row_groups(table):
            if keys := get_declared_keys(file, index):
                assert is_sorted(file.read_row_group(index), keys), f"{table.name}, row group {index}"


@pytest.mark.parametrize("dataset_name", DATASETS)
def test_order_of_first_row_group_holds_in_the_whole_file(request, dataset_name):
    """DataFusion relies on this."""
    for table in list_tables(request.getfixturevalue(dataset_name)):
        for file in list_files(table):
            if file.num_row_groups and (keys := get_declared_keys(file, 0)):
                assert is_sorted(file.read(), keys), table.name


def test_file_of_individually_sorted_row_groups_declares_no_order_in_the_first(tmp_path, small_dataset):
    group_rows = 16_384
    query = f"-- order by: value / {group_rows} desc, value\nselect value from range({2 * group_rows})"
    warcgraph.open(small_dataset).run(write_model(tmp_path, "blocks", query))
    declared = [get_declared_keys(*group) for group in list_row_groups(small_dataset / "blocks")]
    assert declared == [[], [("value", False, False)]]


def test_built_in_models_sorted_by_columns_declare_all_keys(complete_dataset):
    for table in list_tables(complete_dataset):
        if table.name not in ("backlinks", "outlinks", "backlink_changes", "ranked"):
            for group in list_row_groups(table):
                assert [name for name, *_ in get_declared_keys(*group)] == get_key_columns(table), table.name


@pytest.mark.parametrize("dataset_name", ["multi_file_dataset", "cluster_dataset"])
def test_user_model_declares_its_keys_in_every_row_group(request, dataset_name):
    groups = list_row_groups(request.getfixturevalue(dataset_name) / "ranked")
    assert len(groups) > 3
    for group in groups:
        assert get_declared_keys(*group) == [
            ("bucket", True, True),
            ("host", False, True),
            ("source", False, False),
        ]


@pytest.mark.parametrize("dataset_name", ["multi_file_dataset", "cluster_dataset"])
def test_backlinks_declares_its_keys_in_the_row_groups_where_they_hold(request, dataset_name):
    outcomes = set()
    for file, index in list_row_groups(request.getfixturevalue(dataset_name) / "backlinks"):
        holds = is_sorted(file.read() if index == 0 else file.read_row_group(index), BACKLINK_KEYS)
        assert get_declared_keys(file, index) == (BACKLINK_KEYS if holds else [])
        outcomes.add(holds)
    assert outcomes == {True, False}


@pytest.mark.parametrize("dataset_name", DATASETS)
def test_key_columns_have_bounds_in_every_row_group(request, dataset_name):
    for table in list_tables(request.getfixturevalue(dataset_name)):
        for file, index in list_row_groups(table):
            rows = file.read_row_group(index)
            leaves = [file.schema.column(leaf).path for leaf in range(len(file.schema))]
            for name in get_key_columns(table):
                statistics = file.metadata.row_group(index).column(leaves.index(name)).statistics
                extremes = pyarrow.compute.min_max(rows[name]).as_py()
                # pyarrow ignores the bounds of floats, whose column order it does not know.
                if extremes["min"] is not None and not pyarrow.types.is_floating(rows[name].type):
                    assert statistics.has_min_max, f"{table.name}.{name}"
                    assert statistics.min <= extremes["min"] and extremes["max"] <= statistics.max


def test_float_key_has_bounds(complete_dataset):
    files = f"'{complete_dataset}/top_trends/*.parquet'"
    bounds = f"""
        select stats_min_value::double, stats_max_value::double
        from parquet_metadata({files}) where path_in_schema = 'daily_trend'
    """
    extremes = f"select min(daily_trend), max(daily_trend) from {files}"
    assert duckdb.sql(bounds).fetchall() == duckdb.sql(extremes).fetchall()


def test_long_bounds_are_truncated_and_inexact(multi_file_dataset):
    query = f"""
        select strlen(stats_min_value), strlen(stats_max_value), min_is_exact, max_is_exact
        from parquet_metadata('{multi_file_dataset}/backlinks/*.parquet')
        where path_in_schema = 'target' and stats_min_value like '%large%' and stats_max_value like '%large%'
    """
    assert set(duckdb.sql(query).fetchall()) == {(256, 256, False, False)}


@pytest.fixture(scope="module")
def typed_dataset(tmp_path_factory):
    """Has the model `typed` stored, and exported to `typed.parquet` beside the dataset."""
    directory = tmp_path_factory.mktemp("typed")
    (directory / "edges.csv").write_text("source,target\na,b\n")
    columns = ", ".join(f"{expression} as {name}" for name, (expression, _) in TYPED_COLUMNS.items())
    dataset = warcgraph.build(directory / "edges.csv", directory / "dataset")
    dataset.run(write_model(directory, "typed", f"select {columns} from edges"))
    run_command("export", directory / "dataset", "typed", "-o", directory / "typed.parquet")
    return directory / "dataset"


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("path", ["dataset/typed", "typed.parquet"])
def test_temporal_and_unusual_types_keep_their_meaning(typed_dataset, path, reader):
    expected = {name: value for name, (_, value) in TYPED_COLUMNS.items()}
    assert READERS[reader](typed_dataset.parent / path).to_pylist() == [expected]


def test_no_column_has_an_annotation_that_spark_rejects(typed_dataset):
    (file,) = list_files(typed_dataset / "typed")
    for column in file.schema:
        assert "nanoseconds" not in str(column.logical_type) and "Float16" not in str(column.logical_type), (
            column
        )


def test_model_has_the_same_types_and_values_stored_and_as_a_view(tmp_path, small_dataset):
    columns = [f"{expression} as {name}" for name, (expression, _) in TYPED_COLUMNS.items()]
    columns += [f"{NANOSECONDS} - {SECONDS} as duration", f"map(['key'], [{SECONDS}]) as in_map"]
    session = warcgraph.open(small_dataset)
    session.run(write_model(tmp_path, "typed", f"select distinct {', '.join(columns)} from edges"))
    query = "select * from typed where nanoseconds = timestamp '2025-01-02 03:04:05.678901'"
    stored = session.sql(query).to_arrow()
    assert stored.num_rows == 1

    (tmp_path / "more.csv").write_text("source,target\nc,d\n")
    warcgraph.build(tmp_path / "more.csv", small_dataset)
    assert not list_files(small_dataset / "typed")
    view = session.sql(query).to_arrow()
    assert view.schema.types == stored.schema.types
    assert view.to_pylist() == stored.to_pylist()


def test_duration_is_a_duration_to_arrow_readers_and_microseconds_to_duckdb(tmp_path, small_dataset):
    query = f"select {NANOSECONDS} - {SECONDS} as age, source from edges"
    warcgraph.open(small_dataset).run(write_model(tmp_path, "ages", query))
    for reader, read_table in READERS.items():
        age = 678_901 if reader == "duckdb" else timedelta(microseconds=678_901)
        assert read_table(small_dataset / "ages").to_pylist() == [{"age": age, "source": "a"}], reader
    assert (
        pyarrow.parquet.read_schema(next((small_dataset / "ages").iterdir())).field("source").type == "string"
    )


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("interval '1 day'", "has type Interval.*cast it to VARCHAR"),
        ("[interval '1 day']", "has type List.*cast it to VARCHAR"),
        ("cast(1 as decimal(50, 2))", "has type Decimal256.*38 digits"),
    ],
)
def test_unsupported_type_is_rejected_with_the_column_name(tmp_path, small_dataset, expression, message):
    model = write_model(tmp_path, "invalid", f"select {expression} as value")
    with pytest.raises(warcgraph.Error, match=f"invalid: column 'value' {message}"):
        warcgraph.open(small_dataset).run(model)


def test_timestamp_beyond_the_microsecond_range_is_an_error(tmp_path, small_dataset):
    query = "select arrow_cast(length(source) * 9000000000000000000, 'Timestamp(s)') as value from edges"
    with pytest.raises(warcgraph.Error, match="9000000000000000000.*range"):
        warcgraph.open(small_dataset).run(write_model(tmp_path, "invalid", query))
