"""Whether two captures at one address are the same story, and which of them is current."""

from corpusmill.transforms.likeness import containment, states_other_facts
from corpusmill.transforms.notices import SHORT_WORDS
from corpusmill.warehouse.storage.fingerprints import Fingerprint

_EDITED = 0.3  # Of the shorter text's 5-grams, the share that a new version of a page still has.
_RELATED = 0.5
_CONTAINED = 0.85
_MUCH_SHORTER = 0.6
_DAY = 20 * 3600 * 10**6  # Microseconds. The next day's piece can come a little early.


def is_edit(new: Fingerprint, old: Fingerprint) -> bool:
    """For two answers to the same request. Another story has other words, another title and another date."""
    if containment(new.shingled(), old.shingled()) >= _EDITED:
        return True
    if new.evidence == "contrary" or (len(new.words) < SHORT_WORDS and _is_much_shorter(new, old)):
        return False
    is_same_moment = bool(new.published) and new.published == old.published and not old.is_doubtful
    return _same_title(new, old) or (is_same_moment and new.evidence != "none")


def is_version(new: Fingerprint, old: Fingerprint, *, address_is_shared: bool, address_names_story: bool) -> bool:
    """For captures that only name the same address, which may be a section's or a wrong one."""
    one, other = new.shingled(), old.shingled()
    shared = containment(one, other)
    shorter, longer = sorted((new, old), key=lambda capture: len(capture.words))
    other_facts = shared > 0 and states_other_facts(one, other, names=True)
    came_together = bool(new.source) and (new.source, new.fetched) == (old.source, old.fetched)
    other_day = bool(new.published and old.published) and abs(new.published - old.published) >= _DAY
    if address_is_shared or came_together or (other_facts and other_day):
        is_identity = False
    else:
        is_identity = address_names_story or _same_title(new, old)
    if is_identity:  # A teaser may be a summary in words of its own.
        is_teaser = shorter.is_doubtful and not (longer.is_doubtful or (new.title and old.title))
        return shared >= _RELATED or ((is_teaser or _same_title(new, old)) and _is_much_shorter(shorter, longer))
    return shared >= _CONTAINED and not other_facts and len(shorter.words) < 0.9 * len(longer.words)


def replaces(new: Fingerprint, old: Fingerprint) -> bool:
    """The later capture wins, unless it is only the start of the story. An import's time says nothing of its text."""
    length = len(new.words) / len(old.words)
    if not new.request:
        return length > 1.3 if old.request else length >= 0.9
    if old.request and new.fetched < old.fetched:
        return False
    is_cut = length < 0.5 or (length < 0.9 and new.evidence == "incomplete")
    return not (is_cut and (not old.request or containment(new.shingled(), old.shingled()) >= _CONTAINED))


def stands_in_for(new: Fingerprint, old: Fingerprint) -> bool:
    """For unrelated answers to the same request: whether `new` is a notice, and `old` the story."""
    if new.evidence == "contrary" or (new.evidence == "none" and old.evidence in ("titled", "declared")):
        return not old.is_doubtful or _is_much_shorter(new, old)
    is_unvouched = new.is_doubtful or _same_title(new, old) or new.evidence == "declared"
    return is_unvouched and len(new.words) < SHORT_WORDS and _is_much_shorter(new, old)


def _same_title(one: Fingerprint, other: Fingerprint) -> bool:
    return bool(one.title) and one.title == other.title


def _is_much_shorter(one: Fingerprint, other: Fingerprint) -> bool:
    return len(one.words) < _MUCH_SHORTER * len(other.words)
