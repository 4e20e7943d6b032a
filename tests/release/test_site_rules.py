import json

import pytest

from corpusmill.config.home import Home
from corpusmill.transforms.robots import Robots, TdmRules
from corpusmill.warehouse.storage import site_rules
from corpusmill.warehouse.storage.site_rules import load_rules, record_rules

ROBOTS, TDM = "https://www.ziar.example/robots.txt", "https://www.ziar.example/.well-known/tdmrep.json"
NO_TRAINING = b"User-agent: *\nContent-Signal: search=yes, ai-train=no\nAllow: /\n"


def tdm(*rules):
    return json.dumps([{"location": place, "tdm-reservation": value} for place, value in rules]).encode()


@pytest.mark.parametrize(
    ("text", "barred"),
    [
        ("User-agent: GPTBot\n# Both.\nUser-agent: ccbot/2.0\nDisallow: /\n", ["CCBot", "GPTBot"]),
        ("User-agent: GPTBot\nDisallow:\n\nUser-agent: ClaudeBot\nDisallow: /stiri/", ["ClaudeBot"]),
        ("User-agent: *\nUser-agent: GPTBot\nDisallow: /admin/", []),
        ("User-agent: Googlebot\nDisallow: /\nUser-agent: Google-Extended\nAllow: /", []),
        ("User-agent: *\nDisallow: /\nUser-agent: Google-Extended\nDisallow: /*", ["Google-Extended"]),
    ],
)
def test_other_ai_crawlers_are_listed(text, barred):
    assert Robots(text.encode()).barred_ai_crawlers == barred


@pytest.mark.parametrize(
    ("rules", "whole"),
    [
        (Robots(NO_TRAINING), True),
        (Robots(b"User-agent: GPTBot\nDisallow: /\nContent-Signal: ai-train=no"), False),
        (Robots(b"User-agent: *\nContent-Signal: /arhiva/ ai-train=no"), False),
        (Robots(NO_TRAINING + b"Content-Signal: /liber/ ai-train=yes"), False),
        (Robots(NO_TRAINING + b"User-agent: other\nContent-Signal: /liber/ ai-train=yes"), True),
        (TdmRules(tdm(("/", 1))), True),
        (TdmRules(tdm(("/*", 1), ("/liber/", 0))), True),
        (TdmRules(tdm(("/liber/*.html$", 0), ("/", 1))), False),
        (TdmRules(tdm(("/$", 1))), False),
        (TdmRules(), False),
    ],
)
def test_a_site_is_reserved_as_a_whole_only_without_exceptions(rules, whole):
    assert rules.reserves_site is whole


@pytest.mark.parametrize(("url", "reserving"), [(ROBOTS, NO_TRAINING), (TDM, tdm(("/", 1)))])
def test_only_a_real_answer_lifts_an_opt_out(tmp_path, url, reserving):
    home = Home(tmp_path)
    for lifting in [(404, b"<html>Not found"), (200, b""), (200, b"[]" if url == TDM else b"User-agent: *\nAllow: /")]:
        record_rules(home, url, 200, reserving)
        for failure in [(503, b""), (403, b""), (200, b"<html><p>Back soon"), (200, b'{"error": "down"}')]:
            record_rules(home, url, *failure)
        assert load_rules(home)["ziar.example"].reserves_site
        record_rules(home, url, *lifting)
        assert not load_rules(home)["ziar.example"].reserves_any


def test_a_second_host_lifts_nothing_until_the_first_is_no_longer_visited(tmp_path, monkeypatch):
    home = Home(tmp_path)
    record_rules(home, ROBOTS, 200, NO_TRAINING)
    record_rules(home, "https://m.ziar.example/robots.txt", 404)
    assert load_rules(home)["ziar.example"].reserves("https://m.ziar.example/a")
    next_week = site_rules.time() + 7 * 86_400
    monkeypatch.setattr(site_rules, "time", lambda: next_week)
    record_rules(home, "https://m.ziar.example/robots.txt", 404)
    assert not load_rules(home)["ziar.example"].reserves_any
