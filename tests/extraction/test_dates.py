import re
from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime

import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.transforms.dates import parse_date, published_day

MANILA, BUCHAREST = "Asia/Manila", "Europe/Bucharest"


@pytest.mark.parametrize(
    ("text", "zone", "expected"),
    [
        ("2024-03-04T10:15:00Z", MANILA, "2024-03-04T10:15:00+00:00"),
        ("2022-12-06T00:04+03:00", BUCHAREST, "2022-12-06T00:04:00+03:00"),
        (" 2024-03-04 10:15:00 +0200 ", None, "2024-03-04T10:15:00+02:00"),
        ("2024-07-04 07:15:28", BUCHAREST, "2024-07-04T07:15:28+03:00"),
        ("2024-03-04", None, "2024-03-04T00:00:00"),
        ("2024/3/4 9:05 PM", None, "2024-03-04T21:05:00"),
        ("20240304T101500Z", None, "2024-03-04T10:15:00+00:00"),
        ("2024年3月4日 10:15", "Asia/Tokyo", "2024-03-04T10:15:00+09:00"),
        ("1 Jan 2024 00:30", MANILA, "2024-01-01T00:30:00+08:00"),
        ("1 Jan 2024 00:30", BUCHAREST, "2024-01-01T00:30:00+02:00"),
        ("Wed, 02 Sep 2026 19:40:59 PST", MANILA, "2026-09-02T19:40:59+08:00"),
        ("Wed, 02 Sep 2026 19:40:59 PST", BUCHAREST, "2026-09-02T19:40:59-08:00"),
        ("Wed, 02 Sep 2026 19:40:59 PST", None, "2026-09-02T19:40:59"),
        ("Tue Jul 9 14:30:00 -0400 2019", None, "2019-07-09T14:30:00-04:00"),
        ("Jul 8, 2019", MANILA, "2019-07-08T00:00:00+08:00"),
        ("Jul 8, 2020 @ 14:30", MANILA, "2020-07-08T14:30:00+08:00"),
        ("November 27, 2020 - 12:00am", MANILA, "2020-11-27T00:00:00+08:00"),
        ("Sunday, October 09, 2022 at 12:21 PM", None, "2022-10-09T12:21:00"),
        ("March 3rd, 2024, 9 p.m. EST", None, "2024-03-03T21:00:00-05:00"),
        ("11:11 PM EST Nov 19, 2019", None, "2019-11-19T23:11:00-05:00"),
        ("Hulyo 6, 2018", MANILA, "2018-07-06T00:00:00+08:00"),
        ("Agosto 2, 2018 11:18pm GMT+08:00", None, "2018-08-02T23:18:00+08:00"),
        ("ika-6 ng Hulyo, 2018", None, "2018-07-06T00:00:00"),
        ("Miercuri, 20 decembrie 2023, 23:26", BUCHAREST, "2023-12-20T23:26:00+02:00"),
        ("Marți, 5 mai 2020, ora 9.05", None, "2020-05-05T09:05:00"),
        ("16 apr. 2024", BUCHAREST, "2024-04-16T00:00:00+03:00"),
        ("01.02.2024 14:35", None, "2024-02-01T14:35:00"),
        ("23/12/2023", None, "2023-12-23T00:00:00"),
        ("12/23/2023", None, "2023-12-23T00:00:00"),
        ("4 March 2024, updated 5 March 2024 10:15", None, "2024-03-04T00:00:00"),
        ("1709547300", None, "2024-03-04T10:15:00+00:00"),
        ("1709547300000", MANILA, "2024-03-04T18:15:00+08:00"),
    ],
)
def test_reads(text, zone, expected):
    assert parse_date(text, zone).isoformat() == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "01/02/2024",
        "March 2024",
        "4 March",
        "2024",
        "ieri, 19:24",
        "2024-02-30",
        "0001-01-01T00:00:00Z",
        "12345678",
    ],
)
def test_gives_nothing_without_one_real_day(text):
    assert parse_date(text, MANILA) is None


def test_month_names_of_another_language():
    months = ["tammikuuta", "helmikuuta helmi", *["x"] * 10]
    assert parse_date("3. helmi 2024") is None
    assert parse_date("3. helmi 2024", months=months) == datetime(2024, 2, 3)


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("12.03.24, 10:15", None, "2024-03-12 10:15"),
        ("Publicat 12.03.24.", "ro", "2024-03-12 00:00"),
        ("Tue, 12 Mar 24 10:15:00 +0200", None, "2024-03-12 10:15"),
        ("12-Mar-99", None, "1999-03-12 00:00"),
        ("Mar 12, '24", None, "2024-03-12 00:00"),
        ("03/04/2024", "fil", "2024-03-04 00:00"),
        ("03/04/24 3:00 PM", "tl-PH", "2024-03-04 15:00"),
        ("13/04/2024", "fil", "2024-04-13 00:00"),
        ("03/04/2024", "ro", "2024-04-03 00:00"),
        ("03/04/2024", "en-gb", "2024-04-03 00:00"),
        ("24/03/04", "ja", "2024-03-04 00:00"),
        ("2567-02-29T10:15:00+07:00", None, "2024-02-29 10:15"),
        ("Mon, 04 Mar 2567 10:15:00 +0700", None, "2024-03-04 10:15"),
        ("04/03/2567", "th", "2024-03-04 00:00"),
        ("4/3/67", "tha", "2024-03-04 00:00"),
        ("วันจันทร์ที่ ๔ มีนาคม พ.ศ. ๒๕๖๗ เวลา 10.15 น.", None, "2024-03-04 10:15"),
        ("4 มี.ค. 67", None, "2024-03-04 00:00"),
        ("4 ማርች 2024", "am", "2024-03-04 00:00"),
        ("የካቲት 25 ቀን 2016 ዓ.ም", "am", "2024-03-04 00:00"),
        ("ጳጉሜን 5, 2015", "am", "2023-09-10 00:00"),
        ("4 መጋቢት 2024", "ti", "2024-03-04 00:00"),
        ("۱۴ اسفند ۱۴۰۲", None, "2024-03-04 00:00"),
        ("۱۴۰۲/۱۲/۱۴", "fa", "2024-03-04 00:00"),
        ("23 شعبان 1445", "ar", "2024-03-04 00:00"),
        ("4 آذار 2024، 3:00 م", "ar", "2024-03-04 15:00"),
        ("२०२४ मार्च ४", "ne", "2024-03-04 00:00"),
        ("4 sánzá ya mísáto 2024", "lin", "2024-03-04 00:00"),
        ("ngày 4 tháng 11 năm 2024", "vi", "2024-11-04 00:00"),
        ("4 listopada 2024", "pl", "2024-11-04 00:00"),
        ("4. listopada 2024.", "hr", "2024-10-04 00:00"),
        ("4 March 2024", "sw", "2024-03-04 00:00"),
        ("03/04/2024", "en", None),
        ("२०८०/११/२१", "ne", None),
        ("4 March 10:15", None, None),
        ("5 mai 20 de oameni", "ro", None),
        ("10.30.15", None, None),
        ("192.168.1.10", None, None),
    ],
)
def test_reads_short_years_and_each_languages_own_way(text, language, expected):
    moment = parse_date(text, language=language)
    assert (moment and f"{moment:%Y-%m-%d %H:%M}") == expected


@pytest.mark.parametrize(
    "code", re.findall("[a-z]+", "am ar bn de es fa fi ha he hi hu km ko lo my ne pcm rn ru th yo")
)
def test_reads_what_cldr_prints(code):
    for month in range(1, 13):
        for width in ("long", "full"):
            text = format_date(day := datetime(2024, month, 5), width, code)
            assert parse_date(text, language=code) == day, text


@pytest.mark.parametrize(
    ("stamp", "day"),
    [("2021-11-26T00:05+03:00", 26), ("2021-07-26T23:30+02:00", 26), ("2021-11-26T23:05Z", 27)],
)
def test_the_day_is_as_written_if_the_zone_uses_the_offset(stamp, day):
    assert published_day(parse_date(stamp), BUCHAREST).day == day


offsets = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
moments = st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1), timezones=offsets)


@given(moments.map(lambda moment: moment.replace(microsecond=0)))
def test_common_formats_round_trip(moment):
    printed = moment.strftime("%B %d, %Y - %I:%M:%S %p %z"), moment.strftime("%d.%m.%Y %H:%M:%S%z")
    for text in (moment.isoformat(), format_datetime(moment), *printed):
        assert parse_date(text, MANILA) == moment


pieces = ["2024", "31", "12", "0", "99", "-", "+", ":", ".", "/", " ", "T", "Z", "mai", "pm", "GMT", "٣", "²", "\0"]


@given(st.text() | st.lists(st.sampled_from(pieces), max_size=20).map("".join))
def test_any_text_gives_a_usable_date_or_none(text):
    moment = parse_date(text, BUCHAREST)
    assert moment is None or 999 <= moment.astimezone(UTC).year <= 3000
