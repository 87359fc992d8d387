"""Which profile a browser plays: the one whose link it opened last, or else a new guest's.

These functions run in the write queue's thread, one at a time.
"""

import itertools
from dataclasses import replace

from bjapp.game.preferences import Preferences, load_preferences, refund_notes
from bjapp.storage.store import Profile, Store, new_key
from bjenv.checks import InputError

SIGNED_OUT = "The host has replaced your profile's link. Open the new one to get the profile back."


def open_link(store: Store, browser: str, link: str) -> None:
    if not store.profiles("link = ?", link):
        raise InputError(
            "this link does not work: it has expired, has been replaced, or is incomplete. "
            "Ask the host for a new one"
        )
    store.sign_in(browser, link)


def log_in(
    store: Store, browser: str, starting_chips: int, max_profiles: int
) -> tuple[Profile, Preferences]:
    """Claim a browser's profile. Anything to tell its player is in the preferences' notes."""
    with store.transaction():
        link = store.opened_link(browser)
        found = store.profiles("link = ?", link)
        name = found[0].name if found else _guest_name(store, max_profiles)
        profile = store.open_profile(name, starting_chips)
        store.sign_in(browser, profile.link)
        notes = refund_notes(store.claim(profile.id))
    if link and not found:
        notes.append(SIGNED_OUT)
    preferences = load_preferences(store, profile)
    return profile, replace(preferences, notes=(*notes, *preferences.notes))


def replace_link(store: Store, link: str, asked_by: str) -> str:
    """Return a profile's new link. Of its browsers, only the one that asks stays signed in."""
    new_link = new_key()
    with store.transaction():
        if not store.profiles("link = ?", link):
            raise InputError("that link has already been replaced")
        store.query("UPDATE profiles SET link = ? WHERE link = ?", new_link, link)
        if store.opened_link(asked_by) == link:
            store.sign_in(asked_by, new_link)
    return new_link


def _guest_name(store: Store, max_profiles: int) -> str:
    ((count,),) = store.query("SELECT count(*) FROM profiles")
    if count >= max_profiles:
        raise InputError(f"the server has its limit of {max_profiles:,} profiles")
    names = (f"Guest {number}" for number in itertools.count(count))
    return next(name for name in names if not store.find(name))
