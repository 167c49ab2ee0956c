"""Web archives as link tables, and SQL on them."""

from collections.abc import Iterable
from datetime import date
from os import PathLike
from typing import Any, Literal, TypeAlias, final

__all__ = ["Dataset", "Error", "Rows", "__version__", "build", "open", "sql", "trends"]
__version__: str

_Place: TypeAlias = str | PathLike[str]
_Places: TypeAlias = _Place | Iterable[_Place]

class Error(Exception):
    """Something that was asked for could not be done. Wrong usage raises ValueError."""

@final
class Rows:
    """A result that pandas, Polars, DuckDB and pyarrow take as an Arrow stream."""

    @property
    def columns(self) -> list[str]: ...
    def to_arrow(self) -> Any: ...
    def to_pandas(self) -> Any: ...
    def to_polars(self) -> Any: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def _repr_html_(self) -> str: ...

@final
class Dataset:
    @property
    def tables(self) -> list[str]: ...
    def sql(self, query: str) -> Rows: ...
    def backlinks(
        self,
        url: str | None = None,
        *,
        host: str | None = None,
        domain: str | None = None,
        hops: int | None = None,
        external: bool = False,
        follow_redirects: bool = False,
    ) -> Rows: ...
    def search(self, words: str, *, limit: int = 20) -> Rows: ...
    def get(self, url: str, *, at: str | date | None = None) -> bytes: ...
    def run(self, *models: _Place, force: bool = False) -> None: ...

def open(
    dataset: _Place, *, memory: int | str | None = None, threads: int | None = None, anonymous: bool = False
) -> Dataset: ...
def build(
    inputs: _Places,
    dataset: _Place,
    *,
    crawl: str | None = None,
    where: str | None = None,
    max_files: int | None = None,
    urls: Literal["exact", "clean", "no-dynamic"] | None = None,
    links: Literal["navigation", "all"] | None = None,
    with_: str | Iterable[str] | None = None,
    forget: _Places | None = None,
    refresh: bool = False,
    base: str | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    anonymous: bool = False,
) -> Dataset: ...
def trends(
    inputs: _Places,
    dataset: _Place,
    *,
    redirects: _Places | None = None,
    project: str | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    anonymous: bool = False,
) -> Dataset: ...
def sql(query: str) -> Rows: ...
