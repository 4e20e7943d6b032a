"""Whether two captures at one address are the same story, and which of them is current."""

from collections.abc import Iterable

from corpusmill.transforms.likeness import containment, opening_length, states_other_facts
from corpusmill.transforms.notices import AGAINST, BRIEF_WORDS, SHORT_WORDS
from corpusmill.warehouse.storage.fingerprints import DAY, Fingerprint, State

_EDITED = 0.12  # Of the shorter text's 5-grams, the share that a new version of a page still has.
_RELATED = 0.5
_CONTAINED = 0.85
_MUCH_SHORTER = 0.6
_BETTER = 0.02
_LEAD_WORDS = 8
_TEASER = 0.45


def is_edit(new: Fingerprint, old: Fingerprint) -> bool:
    """For two answers to the same request. Another story has other words, another title and another date."""
    shared = containment(new.shingled(), old.shingled())
    if new.evidence in AGAINST or _is_brief(new, old):
        return shared >= _RELATED  # A notice can have the same footer as the story.
    if shared >= _EDITED:
        return True
    is_same_moment = bool(new.published) and new.published == old.published and not old.is_doubtful
    return _same_title(new, old) or (is_same_moment and new.evidence != "none")


def is_version(new: Fingerprint, old: Fingerprint, *, address_is_shared: bool, address_names_story: bool) -> bool:
    """For captures that only name the same address, which may be a section's or a wrong one."""
    one, other = new.shingled(), old.shingled()
    shared = containment(one, other)
    shorter, longer = sorted((new, old), key=lambda capture: len(capture.words))
    other_facts = shared > 0 and states_other_facts(one, other, names=True)
    came_together = bool(new.source) and (new.source, new.fetched) == (old.source, old.fetched)
    other_day = bool(new.published and old.published) and abs(new.published - old.published) >= DAY
    if address_is_shared or came_together or (other_facts and other_day):
        is_identity = False
    else:
        is_identity = address_names_story or _same_title(new, old)
    if is_identity:  # A teaser may be a summary in words of its own.
        is_teaser = shorter.is_doubtful and not (longer.is_doubtful or (new.title and old.title))
        is_rewrite = _same_title(new, old) and shared >= _EDITED and not _is_brief(new, old)
        return (
            shared >= _RELATED
            or is_rewrite
            or ((is_teaser or _same_title(new, old)) and _is_much_shorter(shorter, longer))
        )
    return shared >= _CONTAINED and not other_facts and len(shorter.words) < 0.9 * len(longer.words)


def is_version_elsewhere(new: Fingerprint, old: Fingerprint) -> bool:
    """For captures with no address in common."""
    if new.outlet != old.outlet:
        return False
    if new.request and old.request:
        if not (new.published and new.published == old.published and new.run != old.run):
            return False
    elif not (
        _same_title(new, old) and min(len(new.words), len(old.words)) < 0.9 * max(len(new.words), len(old.words))
    ):
        return False
    one, other = new.shingled(), old.shingled()
    return containment(one, other) >= _CONTAINED and not states_other_facts(one, other, names=True)


def replaces(new: Fingerprint, old: Fingerprint) -> bool:
    """The later capture wins, unless it is only the start of the story. An import's time says nothing of its text."""
    length = len(new.words) / len(old.words)
    if not new.request:
        return length > 1.3 if old.request else length >= 0.9
    if old.request and new.fetched < old.fetched:
        return False
    is_cut = length < _TEASER or (length < 0.9 and new.evidence == "incomplete")
    return not (is_cut and (not old.request or containment(new.shingled(), old.shingled()) >= _CONTAINED))


def is_better_copy(new: Fingerprint, old: Fingerprint) -> bool:
    """Of two copies the first stays, unless it is clearly the damaged one."""
    if not (old.state == State.KEPT and new.quality > old.quality + _BETTER and len(new.words) >= 0.9 * len(old.words)):
        return False
    one, other = new.shingled(), old.shingled()
    return opening_length(other, one) - opening_length(one, other) < _LEAD_WORDS  # A copy without the lead is worse.


def stands_in_for(new: Fingerprint, old: Fingerprint) -> bool:
    """For unrelated answers to the same request: whether `new` is a notice, and `old` the story."""
    if new.evidence in AGAINST or (new.evidence == "none" and old.evidence in ("titled", "declared")):
        return not old.is_doubtful or _is_much_shorter(new, old)
    if _same_title(new, old):
        return _is_brief(new, old)
    return (new.is_doubtful or new.evidence == "declared") and _is_brief(new, old) and _is_much_shorter(new, old)


def is_retraction(new: Fingerprint, earlier: Iterable[Fingerprint]) -> bool:
    """A few words in the place of one story pass for a notice. If they still stand a day later, they are its text."""
    same = [old for old in earlier if old.state == State.NOTICE and old.notice == new.notice]
    is_own = bool(same) and all(old.request == new.request for old in same) and new.evidence == "titled"
    return is_own and new.state == State.KEPT and new.fetched - same[0].fetched >= DAY


def _is_brief(new: Fingerprint, old: Fingerprint) -> bool:
    return len(new.words) < BRIEF_WORDS or (len(new.words) < SHORT_WORDS and _is_much_shorter(new, old))


def _same_title(one: Fingerprint, other: Fingerprint) -> bool:
    return bool(one.title) and one.title == other.title


def _is_much_shorter(one: Fingerprint, other: Fingerprint) -> bool:
    return len(one.words) < _MUCH_SHORTER * len(other.words)
