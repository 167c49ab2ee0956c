#!/usr/bin/env python3
"""Count the words of WARC files with FastWARC, lexbor and DuckDB, on all cores.

Words are found by a regular expression that is close to Unicode's rules, but not the same.
"""

import argparse
import multiprocessing
import re
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from fastwarc.warc import ArchiveIterator, WarcRecordType
from peer import save
from selectolax.lexbor import LexborHTMLParser

SCHEMA = pa.schema([("url", pa.string()), ("word", pa.string()), ("count", pa.int32())])
BLOCKS = (
    "address|area|article|aside|blockquote|br|button|caption|center|d[dlt]|details|dialog|div|embed|fieldset|"
    "figcaption|figure|footer|form|h[1-6r]|header|iframe|img|input|legend|li|main|menu|nav|noscript|object|ol|"
    "option|p|pre|rt|section|select|summary|svg|t[dhr]|table|tbody|text|textarea|tfoot|thead|title|ul"
)
BLOCK_TAG = re.compile(rf"<(?=/?(?:{BLOCKS})[\s/>])".encode(), re.I)
SINGLE = "\u3040-\u309f\u3400-\u9fff"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff"
PART = rf"[^\W{SINGLE}{KATAKANA}]+"
JOINER = r"(?:(?<=[^\W\d_])['\u2018\u2019.:\u00b7](?=[^\W\d_])|(?<=\d)['.,;](?=\d))"
WORD = re.compile(rf"{PART}(?:{JOINER}{PART})*|[{SINGLE}]|[{KATAKANA}]+")
LETTER = re.compile(r"[^\W\d_]")
COUNTS = """
select word, sum(count) as count, count(*) as pages from read_parquet({edges}) group by word order by 2 desc
"""


def words_of(body: bytes, charset: str | None) -> dict[str, int]:
    body = BLOCK_TAG.sub(b" <", body)
    if charset in (None, "utf-8"):
        page = LexborHTMLParser(body, encoding=charset is None)
    else:
        page = LexborHTMLParser(body.decode(charset, "replace"))
    page.strip_tags(["script", "style", "iframe", "noembed", "noframes"])
    text = page.body.text().replace("\u00ad", "").lower() if page.body else ""
    text = text.replace("\u2019", "'").replace("i\u0307", "i")
    return {word: count for word, count in Counter(WORD.findall(text)).items() if LETTER.search(word)}


def count(job: tuple[str, Path]) -> None:
    archive, out = job
    columns: list[list[str | int]] = [[], [], []]
    with pq.ParquetWriter(out, SCHEMA, compression="zstd") as writer:
        for record in ArchiveIterator(archive, WarcRecordType.response, auto_decode="all"):
            is_page = record.is_http and "html" in (record.http_content_type or "").lower()
            if is_page and 200 <= (record.http_headers.status_code or 0) < 300:
                words = words_of(record.reader.read(), record.http_charset)
                columns[0] += [record.headers["WARC-Target-URI"]] * len(words)
                columns[1] += words
                columns[2] += words.values()
            if len(columns[0]) > 200_000:
                writer.write_table(pa.table(columns, SCHEMA))
                columns = [[], [], []]
        writer.write_table(pa.table(columns, SCHEMA))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    args = parser.parse_args()
    pages = args.out / "page_words"
    pages.mkdir(parents=True)
    with multiprocessing.Pool() as pool:
        pool.map(count, [(archive, pages / f"{n}.parquet") for n, archive in enumerate(args.archives)], 1)
    save(COUNTS, pages / "*.parquet", args.out / "word_counts.parquet", None)


if __name__ == "__main__":
    main()
