import gzip
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from corpusmill.spiders.guard import NamedHosts, is_public, is_public_name
from tests.sites import Reply, Site, listing, photo, redirect, story
from tests.spiders.pages import paths


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "255.255.255.255",
        "::1",
        "::",
        "fe80::1",
        "fd00::1",
        "fec0::1",
        "ff02::1",
        "::ffff:10.0.0.1",
        "::10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
        "2130706433",
        "127.1",
        "0177.0.0.1",
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


def test_addresses_and_names_that_are():
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1"]))
    names = ["example.org", "example.org.", "intranet", "db.internal", "a.localhost", "127.1"]
    assert list(map(is_public_name, names)) == [True, True, False, False, False, False]


@given(st.ip_addresses(v=4))
def test_wrapping_an_address_changes_nothing(address):
    assert is_public(f"::ffff:{address}") == is_public(f"64:ff9b::{address}") == is_public(str(address))


def test_naming_a_host_names_only_its_port():
    named = NamedHosts(["http://127.0.0.1:8000/news", "Wiki.lan"])
    urls = ["http://127.0.0.1:8000/", "https://wiki.lan/", "http://127.0.0.1:8001/", "http://wiki.lan:81/"]
    assert [URL(url) in named for url in urls] == [True, True, False, False]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_nothing_leads_to_a_private_host_that_was_not_named(mill, site, other_site, host, tmp_path):
    other_site.publish(3)
    private = other_site.url.replace("127.0.0.1", host)
    (tmp_path / "a.jpg").write_bytes(photo(1))
    images = [f"{private}/photos/0.jpg", "/hop.jpg", (tmp_path / "a.jpg").as_uri()]
    good = site.add(story(10 + n, image=image) for n, image in enumerate(images))
    moved, to_file = story(20), story(21)
    site.pages |= {
        "/robots.txt": site.robots(f"Sitemap: {private}/sitemap.xml", f"Sitemap: {site.url}/sitemap.xml"),
        "/": listing(
            [story(30, path=private + story(0).path)], head=f'<link type="application/rss+xml" href="{private}/feed">'
        ),
        "/sitemap.xml": site.sitemap([*good, moved, to_file]),
        "/hop.jpg": redirect(f"{private}/photos/1.jpg"),
        moved.path: redirect(private + story(1).path),
        to_file.path: redirect((tmp_path / "a.jpg").as_uri()),
    }
    assert mill.crawl(site.url).failed == 2
    assert other_site.log == []
    assert mill.stored() == paths(good)
    assert mill.sql("SELECT DISTINCT image_path FROM articles") == [(None,)]


def test_nor_does_robots_txt(mill, site, other_site):
    site.publish(1)
    site.pages["/robots.txt"] = redirect(f"{other_site.url}/robots.txt")
    assert "private address" in mill.crawl(site.url).error
    assert other_site.log == []


def test_a_host_in_the_settings_may_be_reached(mill, site, other_site):
    other_site.publish(1)
    site.pages["/feed"] = site.feed(site.add([story(5, image=f"{other_site.url}/photos/0.jpg")]))
    mill.options["allow_hosts"] = [other_site.name]
    mill.crawl(site.url)
    assert mill.sql("SELECT image_path IS NOT NULL FROM articles") == [(True,)]


def test_size_and_decompression_are_capped(mill, site):
    large, bomb, broken, good = site.publish(4, photos=False)
    mill.options["max_megabytes"] = 1
    site.pages[large.path] = large.html() + " " * 2**20
    site.pages[bomb.path] = Reply(gzip.compress(bytes(20 * 2**20), 1), headers={"Content-Encoding": "gzip"})
    site.pages[broken.path] = Reply(b"not gzip", headers={"Content-Encoding": "gzip"})
    site.pages[good.path] = Reply(gzip.compress(good.html().encode()), headers={"Content-Encoding": "gzip"})
    assert mill.crawl(site.url).failed == 3
    mill.crawl(site.url)
    assert (mill.stored(), site.count(large.path), site.count(bomb.path)) == ([good.path], 1, 1)


def test_certificates_are_checked(corpusmill, tmp_path):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "site.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(file)
    with Site(tls=tls) as site:
        site.publish(1)
        assert "certificate is not valid" in corpusmill("crawl", site.url, "--delay", 0, ok=False).stderr
        assert site.log == []
        corpusmill("crawl", site.url, "--delay", 0, env={"SSL_CERT_FILE": str(file)})


def test_the_environments_proxy_is_used_except_for_this_machine(mill, site, other_site, monkeypatch):
    proxy, one = other_site, story(1, image=f"{site.url}/photos/0.jpg")
    site.publish(1)
    monkeypatch.setenv("http_proxy", f"http://me:secret@{proxy.name}")
    monkeypatch.setenv("no_proxy", "")
    proxy.pages["http://paper.test/"] = listing([one])
    proxy.pages[f"http://paper.test{one.path}"] = one.html()
    assert mill.crawl("http://paper.test/").kept == 1
    assert proxy.log[0].headers["Proxy-Authorization"] == "Basic bWU6c2VjcmV0"
    assert site.log == []
    assert mill.crawl(site.url).kept == 1
    assert all(path.startswith("http://paper.test/") for path in proxy.paths)
