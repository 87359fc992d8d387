"""Deciding which browser is the host, and which profile each browser plays."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from bjapp.coach.coach import Coach
from bjapp.game.game import Seat, TableSettings
from bjapp.game.names import check_new_name
from bjapp.game.preferences import Overrides, Preferences, load_preferences, refund_notes
from bjapp.storage.store import Profile, Store, name_key
from bjenv.checks import InputError

_HAS_HOSTED = "hosts"  # the stored setting that marks a profile which a host has played


@dataclass(frozen=True)
class ServerOptions:
    """What the command line sets for the server's tables.

    Attributes:
        coach: The coach for the default rules.
        table_settings: The bankroll, the bet limits and any practice settings.
        seats: The host's seat, and those of the agents that join every new table.
        overrides: The flags that take precedence over the host's saved preferences.
        host_name_given: Whether the command line named the host's profile. If so, the host gets
            that profile even if another browser owns it.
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


@dataclass(frozen=True)
class Login:
    """A profile that has been opened for a browser, with the notices to show its player."""

    profile: Profile
    is_host: bool
    preferences: Preferences
    notices: list[str]


@dataclass(frozen=True)
class Profiles:
    """Assigns profiles to browsers. Its methods use the store, in the write queue's thread."""

    options: ServerOptions
    max_profiles: int

    def admit(
        self, store: Store, request: JoinRequest, in_use: Collection[int], host_has_joined: bool
    ) -> Login:
        """Decide whether a browser is the host, and open a profile for it.

        Args:
            store: The store of profiles.
            request: The browser's request.
            in_use: The ids of the profiles that other browsers are playing.
            host_has_joined: Whether a host has joined since the server started.
        """
        browser_id = request.browser_id
        owned_profiles = store.profiles("owner = ?", browser_id)
        host_profile = store.find(self.options.host_name)
        host_profile_owner = host_profile.owner if host_profile else None

        # On loopback the host needs no key, but an invited guest must never become the host.
        is_first_visitor = not (
            request.invited_to or owned_profiles or host_profile_owner or host_has_joined
        )
        has_hosted = host_profile_owner == browser_id or any(
            _HAS_HOSTED in store.settings(profile.id) for profile in owned_profiles
        )
        is_host = request.has_host_key or (request.is_local and (has_hosted or is_first_visitor))

        wants_host_profile = is_host and (self.options.host_name_given or not owned_profiles)
        host_profile_in_use = host_profile is not None and host_profile.id in in_use
        if wants_host_profile and not host_profile_in_use:
            name = self.options.host_name
        elif owned_profiles:
            name = owned_profiles[0].name
        else:
            name = _unused_guest_name(store)
        return self._log_in(store, name, browser_id, is_host)

    def rename_or_switch(
        self, store: Store, name: str, browser_id: str, profile_id: int, is_host: bool
    ) -> Login | None:
        """Rename a profile and return None, or log in to the other profile that has this name."""
        existing = store.find(name)
        if existing and existing.id != profile_id:
            if existing.owner == browser_id or (existing.owner is None and is_host):
                return self._log_in(store, name, browser_id, is_host)
            remedy = "; if it is yours, start the server with --profile" if is_host else ""
            raise InputError(f"the name {name} belongs to someone else{remedy}")
        taken_names = [profile.name for profile in store.profiles("id != ?", profile_id)]
        is_current_name = existing is not None and name_key(existing.name) == name_key(name)
        if not is_host and not is_current_name:
            taken_names.append(self.options.host_name)  # the host may have no profile yet
        check_new_name(name, taken_names)
        store.rename(profile_id, name, keep_former=is_host)
        return None

    def _log_in(self, store: Store, name: str, browser_id: str, is_host: bool) -> Login:
        if _count_profiles(store) >= self.max_profiles and not store.find(name):
            raise InputError(f"the server has its limit of {self.max_profiles:,} profiles")
        profile = store.open_profile(name, self.options.table_settings.starting_chips, browser_id)
        if is_host:
            store.save_settings(profile.id, {_HAS_HOSTED: "true"})
        preferences = load_preferences(store, profile)
        return Login(profile, is_host, preferences, refund_notes(store, profile.id))


def _unused_guest_name(store: Store) -> str:
    names = (f"Guest {number}" for number in itertools.count(_count_profiles(store) or 1))
    return next(name for name in names if not store.find(name))


def _count_profiles(store: Store) -> int:
    return int(store.query("SELECT count(*) FROM profiles")[0][0])
