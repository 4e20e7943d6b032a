"""Random histories of a site and of the corpus that is made from it.

`python -m tests.histories.history 0 1000` runs those seeds, and cuts each failure down to the steps that matter.
"""

import itertools
import json
import logging
import os
import random
import signal
import sys
import tempfile
import traceback
import warnings
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.spiders.crawl import crawl
from corpusmill.warehouse.imports import ImportOptions, import_files
from corpusmill.warehouse.release.takedown import remove, undo_imports
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.rebuild import rebuild
from tests.histories.paper import ADDRESSES, CANONICALS, OUTAGES, Paper
from tests.sites import story

SETTINGS = Settings({"crawl": {"tries": 1, "delay": 0}})
JOBS = ("crawl", "import_rows", "undo", "remove", "rebuild")
# A page stays `repeated` after its twin has been removed, and a rebuild cannot know that.
EVERY_ROW = "SELECT * EXCLUDE (batch, evidence) FROM (FROM articles UNION ALL BY NAME FROM rejects) ORDER BY ALL"


def invent(seed):
    """The kind of site, and the steps. A step's story or file is a number, taken modulo how many there are."""
    chance = random.Random(seed)
    pick, which = chance.choice, lambda: chance.randrange(60)

    def job():
        rows = sorted({which() for _ in range(chance.randint(1, 6))})
        return pick(
            [("crawl", pick([None, None, None, 1, 3]))] * 5
            + [("import_rows", rows, pick(["teaser", "text"]), pick("xy"))] * 2
            + [("undo", which()), ("remove", which()), ("rebuild",)]
        )

    def event():
        return pick(
            [
                ("publish", [pick([1, 1, 2, 3]) for _ in range(chance.randint(1, 3))]),
                *[("edit", which(), pick(["word", "added", "cut", "rewritten"]))] * 2,
                ("delete", which(), pick(["404", "410"]), pick([True, False])),
                ("reserve", which()),
                *[("set", "outage", pick([*OUTAGES, None, None]))] * 2,
                ("set", "canonical", pick(CANONICALS)),
                ("set", "session_ids", pick([True, True, False])),
                ("set", "opt_out", pick(["robots.txt", "tdmrep.json", None])),
            ]
        )

    steps = [("publish", [pick([1, 1, 1, 2, 3]) for _ in range(chance.randint(2, 6))])]
    for _ in range(chance.randint(3, 7)):
        steps += [event() for _ in range(chance.randint(0, 3))]
        steps.append(("kill", int(2 ** chance.uniform(0, 6)), *job()) if chance.random() < 0.2 else job())
    return (pick([*ADDRESSES]), pick(["feed", "sitemap", "feed and sitemap"]), pick([True, True, False])), steps


class History:
    def __init__(self, paper, folder):
        self.paper, self.folder, self.home = paper, folder, Home.find(folder / "data")
        self.files = {}  # Those that are imported, and the numbers of their stories.
        self.removed = set()
        self.identities = {}  # The id and split of each story that has been stored.
        self.may_leave = set()  # Stories that the site has withdrawn at some time.
        self._file_numbers = itertools.count()

    def play(self, steps):
        for name, *arguments in steps:
            if name in JOBS:
                getattr(self, name)(*arguments)()
            else:
                getattr(self, name)(*arguments)
            if name in (*JOBS, "kill"):
                self.check_nothing_is_lost()
        self.paper.outage = self.paper.opt_out = None
        self.crawl(None)()
        for one in self.paper.stories:
            if one.state == "410" and not one.is_listed and one.number not in self.removed:
                self.crawl(None, one.path)()  # Nothing else can tell of it.
        self.check_the_true_stories()
        before = self.sql(EVERY_ROW)
        self.rebuild()()
        after = self.sql(EVERY_ROW)
        changes = [
            pair
            for rows in zip(before, after, strict=True)
            for pair in zip(*rows, strict=True)
            if len(set(map(repr, pair))) > 1
        ]
        assert not changes, f"a rebuild changed the tables: {changes}"

    # What happens to the site.

    def publish(self, pages):
        for count in pages:
            self.paper.write(count)

    def edit(self, which, how):
        one = self._story(which)
        old, new = one.paragraphs, story(2000 + 100 * one.number + len(one.texts), "ro").paragraphs
        edits = {
            "word": [*old[:-1], f"{old[-1]} Corectat."],
            "added": [*old, *new[:1]] if one.pages == 1 else [*old[:-1], f"{old[-1]} {new[0]}"],
            "cut": [*old[:-1], old[-1].partition(". ")[0].rstrip(".") + "."],
            "rewritten": [old[0], *new[: len(old) - 2], *old[len(new) + 1 : -1], old[-1]],
        }
        if one.state == "live":
            one.change(edits[how])

    def delete(self, which, status, is_listed):
        one = self._story(which)
        if one.state in ("live", "opted out"):
            one.change(state=status)
            one.is_listed = is_listed
            self.may_leave |= {one.number} if status == "410" else set()

    def reserve(self, which):
        """A story opts out, or lifts that."""
        one = self._story(which)
        if one.state in ("live", "opted out"):
            one.change(state="opted out" if one.state == "live" else "live")
            self.may_leave.add(one.number)

    def set(self, name, value):
        setattr(self.paper, name, value)

    # What the user does. Each gives the job to run, so that it can be run twice.

    def crawl(self, limit, path=""):
        return lambda: crawl(self.home, SETTINGS, [self.paper.url + path], language="ro", limit=limit)

    def import_rows(self, rows, part, folder):
        stories = {one.number: one for one in map(self._story, rows) if one.state == "live"}
        if not stories:
            return lambda: None
        # Files in two folders have the same names.
        file = self.folder / folder / f"data{sum(path.parent.name == folder for path in self.folder.glob('?/*'))}.jsonl"
        file.parent.mkdir(exist_ok=True)
        made = [{"url": self._url(one), "title": one.title, "body": getattr(one, part)} for one in stories.values()]
        file.write_text("".join(json.dumps(row) + "\n" for row in made))
        self.files[file] = set(stories)
        return lambda: import_files(self.home, SETTINGS, [file], ImportOptions("ro"))

    def undo(self, which):
        if not self.files:
            return lambda: None
        file = [*self.files][which % len(self.files)]
        undone = self.files.pop(file) - set().union(*self.files.values())
        for number in undone:
            self.identities.pop(number, None)

        def job():
            with suppress(CorpusmillError):  # None of its rows may be left, after a removal or a first try.
                undo_imports(self.home, SETTINGS, [str(file)])

        return job

    def remove(self, which):
        one = self._story(which)
        if one.number not in self.identities:
            return lambda: None
        self.removed.add(one.number)
        return lambda: remove(self.home, SETTINGS, [self._url(one)])

    def rebuild(self):
        return lambda: self.home.archive.exists() and rebuild(self.home, SETTINGS)

    def kill(self, moment, name, *arguments):
        """Run a job in a copy of this process, which dies just before its `moment`-th change to a file or request."""
        job, count = getattr(self, name)(*arguments), itertools.count(1)

        def watch(event, details):
            is_write = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
            if (is_write or event in ("os.rename", "os.remove", "socket.connect")) and next(count) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # The server's threads are idle.
            child = os.fork()
        if not child:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(120)
                sys.addaudithook(watch)
                job()
                os._exit(0)
            except CorpusmillError as error:
                if isinstance(error.__cause__, BrokenProcessPool):  # The moment came in one of the job's workers.
                    os.kill(os.getpid(), signal.SIGKILL)
                raise
            finally:
                traceback.print_exc()
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL), f"the job ended with {status}"
        if status and name not in ("crawl", "rebuild"):
            job()

    # What must hold.

    def check_nothing_is_lost(self):
        """Gives the text of each story that is stored, and the rows that are no story."""
        stored, strays = {}, []
        for url, body, *identity in self.sql("SELECT url, body, id, split FROM articles"):
            one = next((one for one in self.paper.stories if body in one.texts), None)
            if one is None:
                strays.append((url, body))
                continue
            assert url == self._url(one), f"story {one.number} is stored under {url}"
            assert one.number not in stored, f"story {one.number} is stored twice"
            assert one.number not in self.removed, f"story {one.number} was removed, and is stored"
            assert self.identities.setdefault(one.number, identity) == identity, (
                f"story {one.number} has a new id or split"
            )
            stored[one.number] = body
        if self.paper.opt_out:
            self.may_leave |= {one.number for one in self.paper.stories}
        lost = self.identities.keys() - stored.keys() - self.removed - self.may_leave
        assert not lost, f"stories {lost} were stored, and are lost"
        return stored, strays

    def check_the_true_stories(self):
        stored, strays = self.check_nothing_is_lost()
        assert not strays, f"these are no stories: {strays}"
        for one in self.paper.stories:
            if one.state in ("410", "opted out"):
                assert one.number not in stored, f"story {one.number} is {one.state}, and is stored"
            elif one.state == "live" and one.number not in self.removed:
                assert one.number in stored, f"story {one.number} is missing"
                assert stored[one.number] == one.text, f"story {one.number} has an earlier text or its teaser"

    def sql(self, query):
        if not self.home.archive.exists():
            return []
        with connect(self.home) as database:
            return database.sql(query).fetchall()

    def _story(self, which):
        return self.paper.stories[which % len(self.paper.stories)]

    def _url(self, one):
        return self.paper.url + one.path


def run(site, steps):
    with Paper(*site) as paper, tempfile.TemporaryDirectory() as folder:
        History(paper, Path(folder)).play(steps)


def fault_in(site, steps):
    try:
        run(site, steps)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def shortened(site, steps):
    for place in range(len(steps) - 1, 0, -1):
        if fault_in(site, fewer := steps[:place] + steps[place + 1 :]):
            steps = fewer
    return steps


def main(first, last):
    logging.disable(logging.WARNING)
    failed = 0
    for seed in range(first, last):
        site, steps = invent(seed)
        if fault := fault_in(site, steps):
            failed += 1
            steps = shortened(site, steps)
            print(f"Seed {seed}: {(fault_in(site, steps) or fault)[:300]}\n    run({site}, {steps})", flush=True)
    print(f"{failed} of {last - first} histories failed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
