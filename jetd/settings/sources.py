"""Resolve the settings. The first to set a key wins: config.toml, the .env beside it, the environment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jetd import paths
from jetd.errors import BadInput, JetdError
from jetd.scorers.remote.endpoint import PROVIDERS, is_loopback
from jetd.settings.files import read_config, read_dotenv
from jetd.settings.key_owners import KeyOwners, compute_fingerprint, read_key_owners, save_key_owners
from jetd.settings.restrictions import apply_restrictions, save_restrictions
from jetd.settings.schema import KEYS, SAVED_KEYS, Settings, describe_unknown_key, parse_value
from jetd.v1 import jetd_pb2 as pb

CONFIG, DOTENV, ENVIRONMENT = "config.toml", ".env", "environment"
_NAMES_IN_CONFIG = (*KEYS, *SAVED_KEYS.values())

_UNKNOWN_OWNER = "a provider that key-owners.json does not tell"


@dataclass(frozen=True)
class SettingEntry:
    source: str
    # As it is spelt in that source.
    name: str
    value: Any = field(compare=False)

    @property
    def label(self) -> str:
        return f"{self.name} in {'the environment' if self.source == ENVIRONMENT else self.source}"


@dataclass(frozen=True)
class ResolvedSettings:
    settings: Settings = field(default_factory=Settings)
    sources: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    key_owners: KeyOwners = field(default_factory=dict)
    files_with_keys: tuple[Path, ...] = ()
    # Why the files as they stand are not in force.
    error: str | None = None

    def describe(self) -> dict[str, pb.Setting]:
        return {
            key: pb.Setting(value=self.settings.format_value(key), source=self.sources.get(key, "default"))
            for key in KEYS
        }


class SettingSources:
    """What the three sources hold at one moment. Raises BadInput if a file cannot be parsed."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._values: dict[str, Mapping[str, Any]] = {
            CONFIG: read_config(paths.get_config_file()),
            DOTENV: read_dotenv(paths.get_env_file()),
            ENVIRONMENT: environment,
        }

    def find_entries(self, key: str) -> list[SettingEntry]:
        """Return each source's value, the winner first. An empty value sets nothing."""
        return [*self._collect_entries(key, CONFIG), *self._collect_entries(_to_variable(key), DOTENV, ENVIRONMENT)]

    def resolve(self, known_owners: KeyOwners | None) -> ResolvedSettings:
        """Raise BadInput if a value that would apply is unusable. With no `known_owners`, plain keys are withheld."""
        chosen = {key: found[0] for key in KEYS if key != "api_key" and (found := self.find_entries(key))}
        values = {key: self._parse(key, entry) for key, entry in chosen.items()}
        provider = values.get("provider", "onboard")
        warnings = list(self._find_misspellings())
        owned = [*self.find_entries("api_key"), *self.find_entries("base_url")]
        owners = {
            entry: _UNKNOWN_OWNER
            if known_owners is None
            else known_owners.get(compute_fingerprint(entry.value), provider)
            for entry in owned
        }
        if provider in PROVIDERS:
            values = {"base_url": PROVIDERS[provider].base_url, "model": PROVIDERS[provider].model} | values
            # Variables that were handed over together belong together.
            foreign = {
                entry: owner
                for entry, owner in owners.items()
                if owner != provider and not entry.source == chosen["provider"].source == ENVIRONMENT
            }
            key = self._choose_key(provider, foreign, warnings)
            # One local server may well stand in for several providers.
            url = chosen.get("base_url")
            if key and url and url in foreign and not is_loopback(values["base_url"]):
                warnings.append(
                    f"{url.label} was set for {foreign[url]}, so {provider}'s key is not sent there; "
                    "unset it, or confirm it with `jetd config set base_url URL`"
                )
            elif key:
                chosen["api_key"], values["api_key"] = key, self._parse("api_key", key)
        return ResolvedSettings(
            Settings().model_copy(update=values),
            {key: entry.source for key, entry in chosen.items()},
            tuple(warnings),
            {compute_fingerprint(entry.value): owner for entry, owner in owners.items() if owner in PROVIDERS},
            tuple(self._find_files_with_keys()),
        )

    def _collect_entries(self, name: str, *sources: str) -> list[SettingEntry]:
        entries = (SettingEntry(source, name, self._values[source].get(name)) for source in sources)
        return [entry for entry in entries if entry.value is not None and str(entry.value).strip()]

    def _choose_key(
        self, provider: str, foreign: Mapping[SettingEntry, str], warnings: list[str]
    ) -> SettingEntry | None:
        """Return the first key that is not another provider's. Each one passed over adds a warning."""
        for entry in self._list_keys(provider):
            if entry not in foreign:
                return entry
            warnings.append(
                f"{entry.label} was saved for {foreign[entry]}, so {provider} does not get it; "
                "`jetd config set api_key -` saves one for it"
            )
        return None

    def _list_keys(self, provider: str) -> list[SettingEntry]:
        saved = [*self.find_entries("api_key"), *self.find_entries(SAVED_KEYS[provider])]
        return [
            *sorted(saved, key=lambda entry: list(self._values).index(entry.source)),
            *self._collect_entries("JEV_API_KEY", DOTENV, ENVIRONMENT),
            *self._collect_entries(PROVIDERS[provider].key_variable, DOTENV, ENVIRONMENT),
        ]

    def _parse(self, key: str, entry: SettingEntry) -> Any:
        # The daemon runs in the root directory, but the shell that set its variables did not.
        shell_directory = Path(self._values[ENVIRONMENT].get("PWD", ""))
        directory = shell_directory if entry.source == ENVIRONMENT else paths.get_config_file().parent
        return parse_value(key, entry.value, entry.label, directory)

    def _find_misspellings(self) -> Iterator[str]:
        variables = [*map(_to_variable, _NAMES_IN_CONFIG), "JETD_HOME"]
        for source, values in self._values.items():
            known = _NAMES_IN_CONFIG if source == CONFIG else variables
            for name in values:
                if name not in known and (source == CONFIG or name.startswith("JETD_")):
                    yield f"{source}: {describe_unknown_key(name, known)}"

    def _find_files_with_keys(self) -> Iterator[Path]:
        for source, file in ((CONFIG, paths.get_config_file()), (DOTENV, paths.get_env_file())):
            if any(name.lower().endswith("api_key") for name in self._values[source]):
                yield file


def _to_variable(key: str) -> str:
    return f"JETD_{key.upper()}"


def resolve_settings(
    environment: Mapping[str, str], last_good: ResolvedSettings | None = None, *, save: bool = False
) -> ResolvedSettings:
    """Return the settings that the sources give. If one is unusable, keep `last_good`, or else the restrictions.

    With `save`, store the keys' owners and the restrictions, for later starts.
    """
    try:
        # `jetd config set` may have given a URL to another provider.
        owners, owners_warnings = {**(last_good.key_owners if last_good else {}), **read_key_owners()}, []
    except JetdError as error:
        owners, owners_warnings = None, [f"{error}; repair or delete it"]
    try:
        resolved = SettingSources(environment).resolve(owners)
    except BadInput as error:
        fallback = last_good or ResolvedSettings()
        in_force = "the last good settings" if last_good else "the defaults and your restrictions"
        settings = last_good.settings if last_good else apply_restrictions(fallback.settings, environment)
        return replace(fallback, settings=settings, error=f"{error}; {in_force} are in force.")
    if save:
        save_restrictions(resolved.settings)
        if owners is not None and resolved.key_owners != owners:
            save_key_owners(resolved.key_owners)
    return replace(resolved, warnings=(*owners_warnings, *resolved.warnings))
