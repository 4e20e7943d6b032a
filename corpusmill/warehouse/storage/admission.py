"""The part of making rows that depends on what came before: notices, versions, duplicates, look-alikes and splits."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusmill.records import SPLITS
from corpusmill.transforms import notices
from corpusmill.transforms.likeness import Likeness, compare
from corpusmill.transforms.sketches import Keys, text_key
from corpusmill.transforms.urls import names_a_story
from corpusmill.warehouse.storage import versions
from corpusmill.warehouse.storage.archive import Decisions
from corpusmill.warehouse.storage.fingerprints import (
    WITHHELD_BY,
    Fingerprint,
    Fingerprints,
    State,
    article_key_of,
    copies_key,
    id_key,
    id_text,
)
from corpusmill.warehouse.storage.index import EARLIEST, LATEST, Index, Place
from corpusmill.warehouse.storage.prepare import Prepared, with_changes, with_columns
from corpusmill.warehouse.storage.rows import Rules
from corpusmill.warehouse.storage.segments import Segments

_CANDIDATES_VERIFIED = 8
_ONE_OUTAGE = 600_000_000  # Microseconds.
_MOST_COPIES = 1000
_KEPT = int(State.KEPT)
_MANY_SHARED = 0.08


@dataclass(frozen=True)
class Admitted:
    rows: pa.Table
    fingerprints: Fingerprints
    revised: dict[Place, Fingerprint]  # Stored rows that change.
    updates: list[int]  # The rows that came as the new version of an article.
    notices: set[int]  # Texts that have now been seen at enough addresses.


def admit(prepared: Prepared, index: Index, earlier: Decisions, rules: Rules) -> Admitted:
    """Decide each row in order, against the index and the rows before it."""
    return _Admission(prepared, index, earlier, rules).run()


def compare_ahead(prepared: Prepared, segments: Segments, rules: Rules) -> None:
    """Fill `prepared.compared` by a trial admission, which needs no lock, so that the real one has little to compare.

    That pays where many texts resemble others, as stories from one template do.
    """
    prints = prepared.fingerprints
    keys = np.sort(prints.content_keys[prints.records["state"] == State.KEPT].ravel())
    if np.count_nonzero(keys[EARLIEST:] == keys[:-EARLIEST]) > _MANY_SHARED * len(keys):
        with suppress(FileNotFoundError):  # Another writer is replacing the table.
            admit(prepared, Index(segments).as_it_is(), Decisions(), rules)


class _Admission:
    def __init__(self, prepared: Prepared, index: Index, earlier: Decisions, rules: Rules) -> None:
        self._rows, self._index, self._earlier, self._rules = prepared.rows, index, earlier, rules
        self._prints = prints = replace(prepared.fingerprints, records=prepared.fingerprints.records.copy())
        self._compared = prepared.compared
        self._keeps_copies = rules.curation.filters == "paper"
        self._stored: dict[Place, Fingerprint] = {}
        self._new: dict[int, Fingerprint] = {}  # By row. Only those that have a key in common with another.
        self._by_id: dict[int, Fingerprint | None] = {}
        self._copies: dict[int, list[Fingerprint]] = defaultdict(list)
        self._updates: list[int] = []
        self._notices: set[int] = set()
        named = np.concatenate([prints.records["notice"], prints.records["title"]])
        self._by_content = self._holders(prints.content_keys.ravel(), EARLIEST)
        self._by_place = self._holders(np.concatenate([prints.address_keys, named[named != 0]]), LATEST)
        # Ids that have passed from one capture to another.
        captures = prints.records["capture"].tolist()
        taken = index.contains(list(map(article_key_of, captures)))
        self._passed_on = {capture for capture, is_taken in zip(captures, taken, strict=True) if is_taken}
        self._passed_on.update(map(id_key, [*earlier.ids, *earlier.ids.values()]))

    def _holders(self, keys: Keys, most: int) -> dict[int, list[Fingerprint]]:
        """Has every key that is stored, or that this batch has twice. No other can match anything."""
        holders = self._index.holders(keys, most, self._stored)
        ordered = np.sort(keys)
        for key in ordered[1:][ordered[1:] == ordered[:-1]].tolist():
            holders.setdefault(key, [])
        return holders

    def _related(self) -> NDArray[np.bool_]:
        """The rows that need a decision. Most have nothing in common with any other."""

        def among(keys: Keys, wanted: Iterable[int]) -> NDArray[np.bool_]:
            found = pc.is_in(pa.array(keys.ravel()), pa.array(wanted, pa.uint64()))
            return np.array(found).reshape(keys.shape)

        prints, records, places = self._prints, self._prints.records, list(self._by_place)
        related = np.array(among(prints.content_keys, list(self._by_content)).any(axis=1))
        related |= among(np.column_stack([records["notice"], records["title"]]), places).any(axis=1)
        related[np.repeat(np.arange(len(records)), prints.address_counts)[among(prints.address_keys, places)]] = True
        may_be_notice = records["is_doubtful"] | among(records["notice"], self._earlier.notices)
        return related | (may_be_notice & (records["notice"] != 0)) | among(records["capture"], self._passed_on)

    def run(self) -> Admitted:
        prints, rows = self._prints, self._rows
        names, languages, splits = (rows[name].to_pylist() for name in ("capture", "language", "split"))
        records, content_keys = prints.records, prints.content_keys
        kept, is_related = np.flatnonzero(records["state"] == State.KEPT), self._related()
        for row, text, is_alone in zip(kept.tolist(), records["text"][kept].tolist(), ~is_related[kept], strict=True):
            splits[row] = self._earlier.splits.get(names[row]) or splits[row]
            if is_alone and not splits[row]:
                splits[row] = SPLITS[self._draw_split(text, languages[row])]
        keys, starts = prints.address_keys.tolist(), [0, *accumulate(prints.address_counts.tolist())]
        for row in np.flatnonzero(is_related).tolist():
            new = self._new[row] = prints.one(row)
            content, addresses, title = content_keys[row].tolist(), keys[starts[row] : starts[row + 1]], new.title
            places = self._by_place.keys() & [*addresses, new.notice, title]
            shared = self._by_content.keys() & content
            new.split = SPLITS.index(splits[row]) if splits[row] else -1
            self._decide(row, new, addresses, content)
            if new.is_current and new.split < 0:
                new.split = self._draw_split(new.text, languages[row])
            self._settle_id(new)
            splits[row] = SPLITS[new.split] if new.split >= 0 else None
            for key in places if new.request or new.state != State.FILTERED else ():
                if key != title or new.state <= State.NOTICE:
                    self._by_place[key] = [*self._by_place[key], new][LATEST:]
            for key in shared if new.state <= State.NOTICE else ():
                if len(self._by_content[key]) < EARLIEST:
                    self._by_content[key].append(new)

        for row, new in self._new.items():
            prints.records[row] = new.record()
        prints.records["split"] = [SPLITS.index(split) if split else -1 for split in splits]
        rows = with_columns(rows, split=splits, similar_to=[None] * len(rows), crosses=[[]] * len(rows))
        rows = with_changes(rows, {row: new.changes for row, new in self._new.items()})
        revised = {place: old for place, old in self._stored.items() if old.changes}
        return Admitted(rows, prints, revised, self._updates, self._notices - self._earlier.notices)

    def _decide(self, row: int, new: Fingerprint, addresses: list[int], content: list[int]) -> None:
        # The latest first, and those at the address that was requested before the others.
        keys = sorted(addresses, key=lambda key: key != new.request)
        here = list(dict.fromkeys(old for key in keys for old in reversed(self._by_place.get(key, ()))))
        if new.state in WITHHELD_BY:
            self._withhold(new, here)
            return
        if new.request and (self._stands_in(new, here, content) | self._is_notice(new)):
            return
        if new.state != State.KEPT:
            return
        barred_by = _withdrawal(new, here)
        article = self._earlier_version(row, new, here)
        matches = self._matches(new, content, apart_from=article)
        if not (article or self._keeps_copies) and (article := self._version_elsewhere(new, matches)):
            matches = [match for match in matches if match[1] is not article]
        is_better = False
        if not article and matches and matches[0][0].is_copy and not self._keeps_copies:
            likeness, original = matches[0]
            has_moved = new.request and original.state == State.GONE
            is_better = versions.is_better_copy(new, original)
            if not (has_moved or is_better) or barred_by:
                self._reject_as_copy(new, original, likeness)
                return
            article, matches = original, matches[1:]
        if article:
            may_return = article.state == State.KEPT or (new.request and not barred_by)
            if not (may_return and (is_better or versions.replaces(new, article))):
                if new.text == article.text:
                    self._reject_as_copy(new, article, Likeness(True, 1))
                else:
                    self._set_superseded(new, article.id, "the stored version is later or fuller")
                    new.split = article.split if new.split < 0 else new.split
                return
            self._replace(article, new)
            self._updates.append(row)
        elif barred_by:
            self._set_withheld(new, barred_by)
        if alikes := [other for likeness, other in matches if likeness.is_alike]:
            new.split = alikes[0].split if new.split < 0 else new.split
            crosses = [id_text(other.id) for other in alikes if other.split != new.split]
            new.changes |= {"similar_to": id_text(alikes[0].id), "crosses": crosses}

    def _withhold(self, answer: Fingerprint, here: list[Fingerprint]) -> None:
        """The page of a stored story has answered 410, or has opted out."""
        if answer.state == State.OPT_OUT_ANSWER:  # It reserves the text, whichever of its addresses was stored first.
            here = [own for old in here if (own := self._article_of(old)) and own.outlet == old.outlet]
        if answer.evidence == "missing":
            here = [old for old in here if old.request == answer.request and old.is_doubtful]
        kept = list(dict.fromkeys(old for old in here if old.state == State.KEPT))
        doubtful = [old for old in kept if old.request and old.is_doubtful]
        others = [old for old in kept if old not in doubtful]
        is_shared = len(others) > 1 and not others[0].request  # Imported rows with a section's address.
        for story in doubtful + ([] if is_shared else others[:1]):
            if not story.request or story.fetched <= answer.fetched:
                self._set_withheld(story, answer)
                # It may only have moved. Its other addresses will tell.
                for copy in self._copies_of(story) if answer.state == State.GONE_ANSWER else ():
                    if copy.state == State.COPY and copy.request not in (0, answer.request):
                        copy.doubt("incomplete")

    def _is_notice(self, new: Fingerprint) -> bool:
        """If its text stands at enough other addresses, those pages are notices too."""
        same = self._by_place.get(new.notice, []) if new.notice else []
        if new.evidence in ("none", "declared") and len(new.words) >= notices.SHORT_WORDS:
            # A whole story can gather addresses over the years.
            same = [old for old in same if abs(new.fetched - old.fetched) < _ONE_OUTAGE]
        is_known = new.notice in self._earlier.notices or (
            any(old.state == State.NOTICE for old in same) and not any(old.is_current for old in same)
        )
        claims = len({page.claim for page in (*same, new)})
        if new.notice and (is_known or claims >= notices.urls_needed(new.evidence, len(new.words))):
            if claims == 1 and new.notice not in self._earlier.notices and versions.is_retraction(new, same):
                return False
            is_repeated = claims > 1 or new.notice in self._earlier.notices
            for page in (*same, new):
                self._set_notice(page)
                if is_repeated:
                    page.doubt("repeated")
                    self._notices.add(page.notice)
            for page in (new, *reversed(same)):  # They may have passed for versions, which hand on an id.
                if page.id != page.capture and not self._with_id(page.capture):
                    self._set_id(page, page.capture)
            return True
        is_one_story = new.evidence in ("titled", "declared") and all(
            new.published and (page.title, page.published) == (new.title, new.published) for page in same
        )
        for page in (*same, new) if claims > 1 and not is_one_story else ():
            if page.state in (State.KEPT, State.COPY):
                page.doubt("repeated")
        return False

    def _stands_in(self, new: Fingerprint, here: list[Fingerprint], content: list[int]) -> bool:
        """Where one request has had unrelated answers, some of them may be notices. True if `new` is one."""
        answers = [old for old in here if old.request == new.request]
        pairs = [(old, own) for old in answers if old.state <= State.COPY and (own := self._article_of(old))]
        if not pairs or versions.is_retraction(new, answers):
            return False
        story = pairs[0][1]
        if new.state == State.KEPT and versions.is_edit(new, story):
            return False
        is_elsewhere = any(other.is_current and other is not story for other in self._by_content.get(content[0], ()))
        if versions.stands_in_for(new, story) or (new.is_doubtful and (is_elsewhere or new.state != State.KEPT)):
            self._set_notice(new)
            return True
        for old, _ in pairs if new.state == State.KEPT else ():
            was_doubtful = old.is_doubtful and old.evidence != "incomplete" and old.state != State.SUPERSEDED
            if was_doubtful and old.fetched <= new.fetched and not versions.is_edit(new, old):
                self._set_notice(old)
        return False

    def _earlier_version(self, row: int, new: Fingerprint, here: list[Fingerprint]) -> Fingerprint | None:
        found = [(old, own) for old in here if (own := self._article_of(old)) and own.outlet == old.outlet]
        for old, article in found:
            is_same_request = new.request and old.request == new.request and old.state != State.COPY
            if is_same_request and (versions.is_edit(new, article) or versions.is_retraction(new, here)):
                is_settled = article.state == State.KEPT and article.evidence != "incomplete"
                return None if is_settled and new.repeats(article) else article
        articles = list(dict.fromkeys(article for _, article in found))
        if self._keeps_copies or not articles or any(new.text == article.text for article in articles):
            return None
        facts = {
            "address_is_shared": sum(not (article.request and article.is_doubtful) for article in articles) > 1,
            "address_names_story": any(map(names_a_story, self._rows["addresses"][row].as_py())),
        }
        return next((article for article in articles if versions.is_version(new, article, **facts)), None)

    def _version_elsewhere(self, new: Fingerprint, matches: list[tuple[Likeness, Fingerprint]]) -> Fingerprint | None:
        """The same story under no address in common: a teaser that has none, or a page whose slug was corrected."""
        if not (new.request or new.title in self._by_place):  # An imported row would need the same title.
            return None
        titled = (self._article_of(old) for old in reversed(self._by_place.get(new.title, ())))
        articles = dict.fromkeys([*filter(None, titled), *(other for _, other in matches)])
        if any(new.text == article.text for article in articles):
            return None
        return next((article for article in articles if versions.is_version_elsewhere(new, article)), None)

    def _matches(
        self, new: Fingerprint, content: list[int], apart_from: Fingerprint | None
    ) -> list[tuple[Likeness, Fingerprint]]:
        """The articles that MinHash proposes, closest first."""

        def articles(keys: list[int]) -> list[Fingerprint]:
            holders = chain.from_iterable(filter(None, map(self._by_content.get, keys)))
            # Nearly every holder is a kept row, and so its own article.
            found = [old if old.state == _KEPT and not old.original else self._article_of(old) for old in holders]
            return [article for article in found if article and article is not apart_from]

        if same := dict.fromkeys(articles(content[:1])):
            return [(Likeness(True, 1), article) for article in same]
        likeliest = sorted(Counter(articles(content[1:])).items(), key=itemgetter(1), reverse=True)
        verified = [(self._compare(new, old), old) for old, _ in likeliest[:_CANDIDATES_VERIFIED]]
        return sorted(verified, key=itemgetter(0), reverse=True)

    def _compare(self, new: Fingerprint, old: Fingerprint) -> Likeness:
        if (pair := (new.text, old.text, old.outlet == new.outlet)) not in self._compared:
            self._compared[pair] = compare(new.shingled(), old.shingled(), names=pair[2])[:]
        return Likeness(*self._compared[pair])

    def _reject_as_copy(self, new: Fingerprint, original: Fingerprint, likeness: Likeness) -> None:
        is_exact = any(old.state != State.NOTICE for old in self._by_content.get(new.text, ()))
        verdict = (
            ("duplicate", "same text") if is_exact else ("near_duplicate", f"similarity {likeness.similarity:.2f}")
        )
        self._set(new, State.COPY, *verdict, original.id)
        new.split = original.split if new.split < 0 else new.split

    def _replace(self, old: Fingerprint, new: Fingerprint) -> None:
        article, new.split = old.id, old.split
        self._set_superseded(old, article, "a later or fuller version has taken its place")
        self._set_id(new, article)

    def _set_superseded(self, capture: Fingerprint, article: int, detail: str) -> None:
        self._set(capture, State.SUPERSEDED, "superseded", detail, article)
        if capture.id == article:
            self._set_id(capture, _other_id(capture))

    def _set_withheld(self, story: Fingerprint, answer: Fingerprint) -> None:
        state = WITHHELD_BY[answer.state]
        self._set(story, state, state.name.lower(), f"a story whose page says so in capture {id_text(answer.capture)}")

    def _set_notice(self, page: Fingerprint) -> None:
        if page.state in (State.NOTICE, State.PAYWALLED):
            return
        earlier = [old for old in self._copies_of(page) if old.state == State.SUPERSEDED] if page.is_current else []
        if story := next((old for old in reversed(earlier) if old.notice != page.notice), None):
            article = page.id  # It had passed for a new version.
            self._set_id(page, _other_id(page))
            self._set(story, State.KEPT, None, None)
            self._set_id(story, article)
        self._set(page, State.NOTICE, "notice", "it stood in the place of a story")
        page.split, page.changes = -1, page.changes | {"split": None, "similar_to": None, "crosses": []}

    def _set(self, row: Fingerprint, state: State, reason: str | None, detail: str | None, original: int = 0) -> None:
        row.state, row.original = state, original
        row.changes |= {"reason": reason, "detail": detail, "duplicate_of": id_text(original) if original else None}
        if original:
            self._copies[original].append(row)

    def _set_id(self, row: Fingerprint, new_id: int) -> None:
        if self._by_id.get(row.id, row) is row:
            self._by_id[row.id] = None
        row.id, row.changes["id"], self._by_id[new_id] = new_id, id_text(new_id), row

    def _settle_id(self, new: Fingerprint) -> None:
        """An article keeps its id even if its first capture has been deleted, or is now rejected."""
        if new.id == new.capture and new.capture in self._passed_on:
            if (lasting := self._earlier.ids.get(id_text(new.capture))) and new.is_current:
                holder = self._with_id(id_key(lasting))
                if holder and not holder.is_current:
                    self._set_id(holder, _other_id(holder))
                if not (holder and holder.is_current):
                    self._set_id(new, id_key(lasting))
            if self._with_id(new.id) not in (None, new):
                self._set_id(new, _other_id(new))
        self._by_id[new.id] = new

    def _article_of(self, capture: Fingerprint) -> Fingerprint | None:
        """The current row of the article that this is a version or a copy of."""
        article = self._with_id(capture.original) if capture.original else capture
        return article if article and article.is_current else None

    def _with_id(self, wanted: int) -> Fingerprint | None:
        if wanted not in self._by_id:
            found = self._look_up(wanted, article_key_of(wanted))
            self._by_id[wanted] = next((old for old in found if old.id == wanted), None)
        return self._by_id[wanted]

    def _copies_of(self, article: Fingerprint) -> list[Fingerprint]:
        found = dict.fromkeys([*self._look_up(copies_key(article.id)), *self._copies[article.id]])
        return [copy for copy in found if copy.original == article.id]

    def _look_up(self, *keys: int) -> list[Fingerprint]:
        found = self._index.holders(np.array(keys, np.uint64), -_MOST_COPIES, self._stored)
        return [old for holders in found.values() for old in holders]

    def _draw_split(self, text: int, language: str) -> int:
        """By the text's hash, so that two warehouses agree on the same text."""
        shares = self._rules.languages[language].splits
        point = text / 2**64 * sum(shares)
        return (point >= shares[0]) + (point >= shares[0] + shares[1])


def _withdrawal(new: Fingerprint, here: list[Fingerprint]) -> Fingerprint | None:
    """The 410 or the opt-out that is still the site's last word on this address."""
    last = next((old for old in here if old.request and old.state != State.NOTICE and old.evidence != "missing"), None)
    if last and last.state in WITHHELD_BY and not (new.request and new.fetched >= last.fetched):
        return last
    return None


def _other_id(row: Fingerprint) -> int:
    """For a row that gives up the id it has. Every row's is unique."""
    return row.capture if row.id != row.capture else text_key(f"version {id_text(row.capture)}")
