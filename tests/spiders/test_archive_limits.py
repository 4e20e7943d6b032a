"""The limits on requests to a web archive, which threads and processes share."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise

from corpusmill.spiders.archives.limits import Service
from corpusmill.spiders.archives.service import ArchiveSettings, Client
from corpusmill.spiders.settings import CrawlSettings
from tests.sites import Reply
from tests.spiders.archives import after_faults


def test_clients_share_the_gaps_the_pauses_and_the_downloads(tmp_path, site):
    service = Service(site.url, tmp_path, CrawlSettings(), 0.01, index_gap=5, pause_after_429=30)
    site.pages["/index"] = after_faults("rows", Reply(status=429))
    reading, most, lock = set(), [0], threading.Lock()

    def ask(number):
        with Client(service) as client, client.download(site.url):
            with lock:
                reading.add(number)
                most[0] = max(most[0], len(reading))
            client.get(f"{site.url}/index", "index", bool)
            reading.remove(number)

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(ask, range(12)))
    gaps = [later.time - earlier.time for earlier, later in pairwise(site.log)]
    assert most[0] <= 10 and min(gaps) >= 0.05 and max(gaps[:2]) >= 0.3


def test_the_public_services_are_never_asked_faster(tmp_path):
    defaults = ArchiveSettings()
    for url in (defaults.ccnews, defaults.wayback, *defaults.commoncrawl_bases):
        assert Service(url, tmp_path, CrawlSettings(), 0).scaled(1) == 1
        assert Service(url, tmp_path, CrawlSettings(), downloads=500).most_downloads == 10


def test_separate_processes_share_the_limits_and_a_killed_one_frees_its_place(tmp_path, site):
    service = Service(site.url, tmp_path, CrawlSettings(), 0.01, downloads=2, index_gap=5, pause_after_429=30)
    site.pages |= {"/begin": after_faults("ok", Reply(status=429)), "/end": "ok"}

    def ask(number):
        with Client(service) as client, client.download(site.url):
            if number is None:
                signal.raise_signal(signal.SIGKILL)
            for step in ("begin", "end"):
                client.get(f"{site.url}/{step}?{number}", "index", bool)

    for numbers, code in (([None, None], -signal.SIGKILL), (range(5), 0)):
        processes = [multiprocessing.get_context("fork").Process(target=ask, args=[one]) for one in numbers]
        for process in processes:
            process.start()
        assert [process.join() or process.exitcode for process in processes] == [code] * len(processes)
    gaps = [later.time - earlier.time for earlier, later in pairwise(site.log)]
    assert len(gaps) == 10 and min(gaps) >= 0.05 and max(gaps[:2]) >= 0.3
    assert max(accumulate(1 if "begin" in hit.path else -1 for hit in site.log[1:])) <= 2
