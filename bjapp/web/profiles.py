"""Deciding which browser is the host, and which profile each browser plays.

docs/web.md states the rules. A profile's name plays no part in who the host is, and only `_take`
moves a profile from one browser to another.
"""

import itertools
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bjapp.coach.coach import Coach
from bjapp.game.game import Seat, TableSettings
from bjapp.game.names import check_new_name
from bjapp.game.preferences import Overrides, Preferences, load_preferences, refund_notes
from bjapp.storage.store import DEFAULT_PROFILE, BrowserRecord, Profile, Store, name_key
from bjenv.checks import InputError

_MAX_RECOVERY_LINKS = 100


@dataclass(frozen=True)
class ServerOptions:
    """What the command line sets for the server's tables.

    Attributes:
        coach: The coach for the default rules.
        table_settings: The bankroll, the bet limits and any practice settings.
        seats: The host's seat, and those of the agents that join every new table.
        overrides: The flags that take precedence over the host's saved preferences.
        host_name_given: Whether the command line named the profile of the host's seat.
    """

    coach: Coach
    table_settings: TableSettings
    seats: Sequence[Seat]
    overrides: Overrides = field(default_factory=Overrides)
    host_name_given: bool = False

    @property
    def host_name(self) -> str:
        return next(seat.name for seat in self.seats if not seat.bot)

    @property
    def bots(self) -> list[Seat]:
        return [seat for seat in self.seats if seat.bot]


@dataclass(frozen=True)
class JoinRequest:
    """What the server knows about a tab that has just connected."""

    browser_id: str
    has_host_key: bool = False
    is_local: bool = False  # whether the server listens on loopback only
    invited_to: str | None = None  # the table code in the tab's link
    last_table: str | None = None  # the code of the table that the tab showed last
    is_reconnecting: bool = False  # whether the tab lost its connection
    recovery_key: str | None = None  # the key of a recovery link that the browser has opened


@dataclass(frozen=True)
class Login:
    """A profile that has been opened for a browser, with the notices to show its player.

    Attributes:
        taken_from: The id of the browser that owned the profile until now, if that is another one.
        takes_flags: Whether a host's flags are for this profile. They are not while the profile
            that the command line names has yet to be opened.
    """

    profile: Profile
    is_host: bool
    preferences: Preferences
    notices: list[str]
    taken_from: str | None
    takes_flags: bool


@dataclass
class RecoveryLink:
    """A link that gives one profile to the first browser that opens it."""

    profile_id: int
    used_by: str | None = None


class Profiles:
    """Assigns profiles to browsers, for one start of the server.

    The methods that take the store run in the write queue's thread, one at a time.

    Attributes:
        recovery_links: The links that have been made, by their keys.
        friends_profile: The profile that the command line named, if a friend owns it. The host's
            link then does not lead to it.
    """

    def __init__(self, options: ServerOptions, store: Store, max_profiles: int) -> None:
        self._options = options
        self._max_profiles = max_profiles
        self._hosts: set[str] = set()
        self.recovery_links: dict[str, RecoveryLink] = {}
        named = store.find(options.host_name) if options.host_name_given else None
        self.friends_profile = named if named and store.is_friends(named) else None
        # The name on the command line is for the first browser that opens the host's link.
        self._is_name_unclaimed = options.host_name_given and not self.friends_profile

    def admit(self, store: Store, request: JoinRequest) -> Login:
        """Decide whether a browser is the host, and open a profile for it."""
        browser_id = request.browser_id
        record = store.browser(browser_id)
        link = self.recovery_links.get(request.recovery_key or "")
        came_as_guest = bool(request.invited_to or link or not request.is_local)
        may_use_bare_address = not (
            came_as_guest or record.invited or self._hosts or self._options.host_name_given
        )
        is_host = browser_id in self._hosts or request.has_host_key or may_use_bare_address

        with store.transaction():
            if link and not link.used_by:
                (profile,) = store.profiles("id = ?", link.profile_id)
                login = self._take(store, profile.name, browser_id, is_host)
            elif request.has_host_key and self._is_name_unclaimed and not request.is_reconnecting:
                # It does not become the browser's usual profile, so the flag ends with the start.
                login = self._take(store, self._options.host_name, browser_id, is_host, False)
                login, self._is_name_unclaimed = replace(login, takes_flags=True), False
            else:
                login = self._own_profile(store, request, record, is_host)
            # The usual host does not become a friend by following an outdated invitation.
            if came_as_guest and not is_host and (link or not record.hosted):
                self.mark_invited(store, browser_id)
        if link:
            link.used_by = link.used_by or browser_id
            if link.used_by != browser_id:
                login.notices.append(
                    "That recovery link has been used. Ask the host for a new one."
                )
        if is_host:
            self._hosts.add(browser_id)
        return login

    def mark_invited(self, store: Store, browser_id: str) -> None:
        """Record that a browser has come as a friend, unless it is this start's host."""
        record = store.browser(browser_id)
        if not (record.invited or browser_id in self._hosts):
            record.invited = True
            store.save_browser(browser_id, record)

    def new_recovery_key(self, profile: Profile) -> str:
        """Return the key of a new recovery link. Any earlier link for the profile stops working."""
        others = [item for item in self.recovery_links.items() if item[1].profile_id != profile.id]
        key = secrets.token_urlsafe(16)
        self.recovery_links = dict(
            [*others[-_MAX_RECOVERY_LINKS:], (key, RecoveryLink(profile.id))]
        )
        return key

    def rename_or_switch(
        self, store: Store, name: str, browser_id: str, profile_id: int
    ) -> Login | None:
        """Rename a profile and return None, or log in to the other profile that has this name."""
        is_host = browser_id in self._hosts
        existing = store.find(name)
        if existing and existing.id != profile_id:
            if existing.owner == browser_id or (existing.owner is None and is_host):
                with store.transaction():
                    return self._take(store, name, browser_id, is_host)
            remedy = "make a recovery link" if is_host else "ask the host for a recovery link"
            raise InputError(f"the name {name} belongs to someone else; if it is yours, {remedy}")
        (current,) = store.profiles("id = ?", profile_id)
        taken_names = [profile.name for profile in store.profiles("id != ?", profile_id)]
        # The host and the terminal game open these by name, even if they do not exist yet.
        reserved = [] if is_host else [self._options.host_name, DEFAULT_PROFILE]
        if name_key(name) != name_key(current.name):
            taken_names += reserved
        check_new_name(name, taken_names)
        is_reserved = not is_host and name_key(current.name) == name_key(DEFAULT_PROFILE)
        store.rename(profile_id, name, keep_former=not is_reserved)
        return None

    def _own_profile(
        self, store: Store, request: JoinRequest, record: BrowserRecord, is_host: bool
    ) -> Login:
        """Open the profile that a browser has, or else a new one. No other browser loses one."""
        browser_id = request.browser_id
        owned = {profile.id: profile.name for profile in store.profiles("owner = ?", browser_id)}
        if request.is_reconnecting and record.last_profile in owned:
            return self._take(store, owned[record.last_profile], browser_id, is_host, False)
        if record.usual_profile in owned:
            return self._take(store, owned[record.usual_profile], browser_id, is_host)
        default = store.find(DEFAULT_PROFILE)
        is_default_free = not default or default.owner in (None, browser_id)
        if is_host and is_default_free:
            return self._take(store, DEFAULT_PROFILE, browser_id, is_host)
        name = next(iter(owned.values()), None) or _unused_guest_name(store)
        login = self._take(store, name, browser_id, is_host)
        if is_host and default and not owned:
            login.notices.append(
                f"{default.name} belongs to another browser. If that profile is yours, make a "
                "recovery link for it under Table, and open the link here."
            )
        return login

    def _take(
        self, store: Store, name: str, browser_id: str, is_host: bool, is_usual: bool = True
    ) -> Login:
        """Make a browser the owner of a profile, which may be new. Call this inside a transaction.

        With `is_usual`, later starts give the browser this profile too.
        """
        existing = store.find(name)
        if not existing and _count_profiles(store) >= self._max_profiles:
            raise InputError(f"the server has its limit of {self._max_profiles:,} profiles")
        record = store.browser(browser_id)
        taken_from = existing.owner if existing and existing.owner != browser_id else None
        if existing and taken_from:
            loser = store.browser(taken_from)
            loser.lost_names.append(existing.name)
            store.save_browser(taken_from, loser)
        profile = store.open_profile(name, self._options.table_settings.starting_chips, browser_id)
        notices = [
            f"The profile {lost} has moved to another browser, by a link from the host."
            for lost in record.lost_names
            if lost != profile.name
        ]
        if notices:
            notices.append(f"You now play as {profile.name}.")
        record.lost_names = []
        record.hosted |= is_host
        record.last_profile = profile.id
        record.usual_profile = profile.id if is_usual else record.usual_profile
        store.save_browser(browser_id, record)
        notices += refund_notes(store.claim(profile.id))
        preferences = load_preferences(store, profile)
        return Login(
            profile, is_host, preferences, notices, taken_from, not self._is_name_unclaimed
        )


def _unused_guest_name(store: Store) -> str:
    names = (f"Guest {number}" for number in itertools.count(_count_profiles(store) or 1))
    return next(name for name in names if not store.find(name))


def _count_profiles(store: Store) -> int:
    return int(store.query("SELECT count(*) FROM profiles")[0][0])
