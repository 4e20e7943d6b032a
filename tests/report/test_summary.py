import random
from datetime import date, timedelta

import pyarrow as pa

from corpusmill.config.settings import Settings
from corpusmill.warehouse.health.status import read_status
from corpusmill.warehouse.report import summary
from corpusmill.warehouse.report.overview import overview
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import Segments, read_segment
from corpusmill.warehouse.storage.setup import prepare_home
from tests.report.warehouse import row


def test_a_summary_that_is_carried_on_reads_only_changed_files_and_equals_a_new_one(home, monkeypatch):
    chance, segments, earlier, read = random.Random(0), Segments(home.tables / "news", 1), None, []
    summarised = summary._summarised
    monkeypatch.setattr(summary, "_summarised", lambda *given: read.append(len(given[-1])) or summarised(*given))
    prepare_home(home)

    def made(batch, number):
        return row(
            id=f"{batch}-{number}",
            batch=batch,
            outlet=f"ziar-{chance.randrange(9)}",
            language=chance.choice(["ro", "fil"]),
            published_on=chance.choice([None, date(2024, 1, 1) + timedelta(chance.randrange(90))]),
            words=chance.randrange(3000),
            reason=chance.choice([None] * 6 + ["duplicate", "opt_out"]),
            duplicate_of=f"1-{chance.randrange(40)}",
        )

    for batch in range(1, 6):
        if batch == 4:  # As a removal does.
            segments.rewrite([(segments.path(1), read_segment(segments.path(1))[20:])])
        else:
            segments.append(pa.Table.from_pylist([made(batch, n) for n in range(40)], table_schema("news")))
        with connect(home) as sql:
            earlier, new = summary.Summary(sql, earlier), summary.Summary(sql)
            assert read[-2:] == [1, len(segments.paths())]
            facts = overview(home, Settings(), sql, earlier)
            assert facts == overview(home, Settings(), sql, new)
            assert earlier.withheld == new.withheld
            query = "SELECT language, count(*), quantile_disc(words, 0.5), max(words) FROM articles GROUP BY ALL"
            for language, *figures in sql.execute(query).fetchall():
                lengths = facts["lengths"][language]
                assert [sum(lengths.bins.values()), lengths.median, lengths.longest] == figures
    assert facts["status"] == read_status(home)
