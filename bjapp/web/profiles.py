"""How a server's tables begin.

Which browser may play which profile. These run in the scribe's thread.
"""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from bjapp.coach.coach import Coach
from bjapp.game.game import Seat, TableSettings
from bjapp.game.names import check_new_name
from bjapp.game.preferences import Overrides, Preferences, load_preferences, refund_notes
from bjapp.storage.store import Profile, Store, name_key
from bjenv.checks import InputError


@dataclass(frozen=True)
class ServerOptions:
    coach: Coach
    table_settings: TableSettings
    seats: Sequence[Seat]  # the host's, and any agents'
    overrides: Overrides = field(default_factory=Overrides)
    names_the_host: bool = False  # then the host takes that profile, even from another browser

    @property
    def host_name(self) -> str:
        return next(seat.name for seat in self.seats if not seat.bot)

    @property
    def bots(self) -> list[Seat]:
        return [seat for seat in self.seats if seat.bot]


_HOSTS = "hosts"  # a setting of the profiles that the host has played on the page


@dataclass(frozen=True)
class JoinRequest:
    browser: str
    has_host_key: bool = False
    is_local: bool = False  # the server listens on loopback alone
    table: str | None = None  # that its link names
    was: str | None = None  # the table that its page last showed
    lost: bool = False  # whether that page lost its connection


@dataclass(frozen=True)
class Login:
    profile: Profile
    is_host: bool
    preferences: Preferences
    notices: list[str]


@dataclass(frozen=True)
class Profiles:
    options: ServerOptions
    most: int

    def admit(
        self, store: Store, request: JoinRequest, seated: Collection[int], host_has_come: bool
    ) -> Login:
        """`seated` are the profiles that other browsers are playing."""
        browser, name = request.browser, self.options.host_name
        usual, own = store.find(name), store.profiles("owner = ?", browser)
        owner = usual and usual.owner
        # On loopback the bare address does for the host, but never for an invited guest.
        first = not (request.table or own or owner or host_has_come)
        hosted = owner == browser or any(_HOSTS in store.settings(each.id) for each in own)
        is_host = request.has_host_key or (request.is_local and (hosted or first))
        wanted = self.options.names_the_host or not own
        if not (is_host and wanted and not (usual and usual.id in seated)):
            name = own[0].name if own else self._guest_name(store)
        return self._welcome(store, name, browser, is_host)

    def take_name(
        self, store: Store, name: str, browser: str, own: int, is_host: bool
    ) -> Login | None:
        """A new name renames the profile. An existing one switches to it, and is welcomed."""
        profile = store.find(name)
        if profile and profile.id != own:
            if profile.owner == browser or (profile.owner is None and is_host):
                return self._welcome(store, name, browser, is_host)
            remedy = "; if it is yours, start the server with --profile" if is_host else ""
            raise InputError(f"the name {name} belongs to someone else{remedy}")
        others = [each.name for each in store.profiles("id != ?", own)]
        if not is_host and not (profile and name_key(profile.name) == name_key(name)):
            others.append(self.options.host_name)  # who may not have come yet
        check_new_name(name, others)
        store.rename(own, name, keep_former=is_host)
        return None

    def _guest_name(self, store: Store) -> str:
        guests = (f"Guest {number}" for number in itertools.count(_size(store) or 1))
        return next(name for name in guests if not store.find(name))

    def _welcome(self, store: Store, name: str, browser: str, is_host: bool) -> Login:
        if _size(store) >= self.most and not store.find(name):
            raise InputError(f"the server has its limit of {self.most:,} profiles")
        profile = store.open_profile(name, self.options.table_settings.starting_chips, browser)
        if is_host:
            store.save_settings(profile.id, {_HOSTS: "true"})
        return Login(
            profile, is_host, load_preferences(store, profile), refund_notes(store, profile.id)
        )


def _size(store: Store) -> int:
    return int(store.query("SELECT count(*) FROM profiles")[0][0])
