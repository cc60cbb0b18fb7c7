"""The schema and loader of render recipes. default_recipe.toml has the defaults and documents each key."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from blender_scenes.errors import UserError, format_suggestion
from synthgen.utils.config import (
    Settings,
    normalize_key,
    normalize_ship_type_name,
    read_toml,
    validate_settings,
)
from synthgen.utils.config_values import (
    ImageSize,
    Interval,
    Steps,
    create_name_list_validator,
    normalize_case,
    reject_thousands_separator,
    require_range,
)

DEFAULT_RECIPE_PATH = Path(__file__).with_name("default_recipe.toml")
MAX_FRAME_COUNT = 20_000_000

Probability = Annotated[float, require_range(0, 1)]
UnitInterval = Annotated[Interval, require_range(0, 1)]


def _validate_weights(weights: dict[str, float]) -> dict[str, float]:
    if not any(weights.values()):
        raise ValueError("give at least one name a weight above 0")
    return dict(sorted(weights.items()))


Weights = Annotated[dict[str, Annotated[float, require_range(0, 1e6)]], AfterValidator(_validate_weights)]


def _normalize_headings(headings_deg: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(dict.fromkeys(round(heading % 360, 6) for heading in headings_deg))


def _normalize_image_format(name: Any) -> Any:
    return "jpeg" if normalize_case(name) == "jpg" else normalize_case(name)


class SweepRecipe(Settings):
    """The [sweep] table: the ranges and headings at which each model is rendered."""

    ranges_m: Annotated[Steps, BeforeValidator(reject_thousands_separator), require_range(2, 50_000)]
    headings_deg: Annotated[Steps, AfterValidator(_normalize_headings)]
    frames_per_environment: Annotated[int, require_range(1, 500)]
    nearest_fill: Annotated[Interval, require_range(0.01, 2)]


class CameraRecipe(Settings):
    """The [camera] table: the distributions of the camera's pose and response."""

    fov_deg: Annotated[Interval, require_range(0.2, 130)]
    height_m: Annotated[Interval, require_range(0.3, 500)]
    roll_deg: Annotated[Interval, require_range(-45, 45)]
    pitch_deg: Annotated[Interval | None, require_range(-45, 30)] = None
    exposure_ev: Annotated[Interval, require_range(-4, 4)]
    colour_cast: Annotated[Interval, require_range(0, 0.5)]
    vignette: Annotated[Interval, require_range(0, 0.9)]
    contrast: Annotated[Interval, require_range(0.5, 2)]
    blur_px: Annotated[Interval, require_range(0, 1)]


class FleetRecipe(Settings):
    """The [fleet] table: the built-in types to render, and the ships' paint and motion."""

    built_in: Annotated[tuple[str, ...], create_name_list_validator(normalize_ship_type_name)]
    repaint_share: Probability
    under_way_share: Probability
    motion: Annotated[float, require_range(0, 3)]


class SeaRecipe(Settings):
    """The [sea] table: the wind speed, which determines the waves."""

    wind_m_s: Annotated[Interval, require_range(0, 25)]


class HdriRecipe(Settings):
    """The [hdri] table: the probability of a user's sky, and the visibility under it."""

    share: Probability
    visibility_km: Annotated[Interval, require_range(0.02, 1000)]


class TrafficRecipe(Settings):
    """The [traffic] table: the distributions of ships and static objects in traffic scenes."""

    frames: Annotated[int, require_range(0, MAX_FRAME_COUNT)]
    frames_per_environment: Annotated[int, require_range(1, 500)]
    ships: Annotated[Interval, require_range(0, 30)]
    empty_share: Probability
    length_px: Annotated[Interval, require_range(1, 10_000)]
    close_share: Probability
    close_fill: Annotated[Interval, require_range(0.05, 3)]
    beam_on_share: Probability
    overlap_share: Probability
    moored_share: Probability
    fov_deg: Annotated[Interval, require_range(0.2, 130)]
    horizon: UnitInterval
    coast_range_m: Annotated[Interval, require_range(30, 30_000)]
    quay_range_m: Annotated[Interval, require_range(20, 30_000)]
    obstacles: Annotated[Interval, require_range(0, 30)]
    backdrop_share: Probability
    mountain_share: Probability
    bridge_share: Probability
    breakwater_share: Probability
    foreground_share: Probability


def _require_weight_names(*known_names: str) -> AfterValidator:
    def check_names(weights: dict[str, float]) -> dict[str, float]:
        require_known_names("", weights, known_names)
        return weights

    return AfterValidator(check_names)


class MixRecipe(Settings):
    """The [mix] table: the relative weights of categorical choices."""

    weather: Weights
    water: Weights
    scenes: Annotated[Weights, _require_weight_names("open", "coast", "harbour")]
    coasts: Annotated[Weights, _require_weight_names("hills", "beach", "cliffs", "city", "port")]
    obstacles: Annotated[Weights, _require_weight_names("buoy", "beacon", "rocks", "lighthouse", "turbine")]
    foregrounds: Annotated[Weights, _require_weight_names("bow", "rail", "bank", "breakers")]
    types: Weights | None = None

    def get_type_weight(self, ship_type: str) -> float:
        """Return a ship type's weight in traffic: 1 if `types` is not set, and 0 if it omits the type."""
        return 1.0 if self.types is None else self.types.get(normalize_key(ship_type), 0.0)


class WeatherRecipe(Settings):
    """A [weather.NAME] table: the distributions of one kind of weather."""

    sun_elevation_deg: Annotated[Interval, require_range(-6, 90)]
    sun_bearing_deg: Annotated[Interval, require_range(0, 180)]
    cloud_cover: UnitInterval
    visibility_km: Annotated[Interval, require_range(0.02, 1000)]
    rain: UnitInterval | None = None
    smoke: UnitInterval | None = None


class RenderRecipe(Settings):
    """All parameters of a render job. Create one with `load_recipe`."""

    seed: Annotated[int, require_range(0, 2**63 - 1)]
    size: ImageSize
    samples: Annotated[int, require_range(1, 255)]
    image_format: Annotated[Literal["jpeg", "png"], BeforeValidator(_normalize_image_format)]
    jpeg_quality: Annotated[int, require_range(1, 100)]
    device: Annotated[Literal["auto", "cpu"], BeforeValidator(normalize_case)]
    sweep: SweepRecipe
    traffic: TrafficRecipe
    camera: CameraRecipe
    fleet: FleetRecipe
    sea: SeaRecipe
    hdri: HdriRecipe
    mix: MixRecipe
    weather: dict[str, WeatherRecipe]
    water: dict[str, Annotated[tuple[int, int, int], require_range(0, 255)]]

    @model_validator(mode="before")
    @classmethod
    def _reject_unused_weather(cls, table: Any) -> Any:
        """Reject a new [weather.NAME] that mix.weather never selects, since it is probably a misspelling."""
        try:
            known_names = {*read_toml(DEFAULT_RECIPE_PATH)["weather"], *table["mix"]["weather"]}
            unused_names = sorted(set(table["weather"]) - known_names)
        except TypeError:
            return table  # The field validators report the error.
        if unused_names:
            suggestion = format_suggestion(unused_names[0], sorted(known_names))
            raise ValueError(f"weather.{unused_names[0]} is not in mix.weather; {suggestion}")
        return table

    @model_validator(mode="after")
    def _check_mix_names(self) -> Self:
        require_known_names("mix.weather", self.mix.weather, self.weather)
        require_known_names("mix.water", self.mix.water, self.water)
        return self


def require_known_names(key: str, names: Iterable[str], known_names: Collection[str]) -> None:
    """Raise ValueError, prefixed with `key` if it is not empty, if any of `names` is not in `known_names`."""
    prefix = f"{key}: " if key else ""
    for name in names:
        if name not in known_names:
            raise ValueError(f"{prefix}unknown name {name!r}; {format_suggestion(name, known_names)}")


def load_recipe(source: Path | str | Mapping[str, Any] | None = None, **overrides: Any) -> RenderRecipe:
    """Load the default recipe, and apply `source` and then `overrides` to it.

    Args:
        source: A TOML file, or a mapping with the same structure.
        overrides: Top-level keys and tables. A value of None changes nothing.
    """
    table = read_toml(DEFAULT_RECIPE_PATH)
    if isinstance(source, Path | str):
        if not Path(source).is_file():
            raise UserError(f"There is no recipe file {source}. `synthgen recipe` prints one to start from.")
        table = _merge_tables(table, read_toml(Path(source)), source)
        validate_settings(
            table, RenderRecipe, source
        )  # Before the overrides, so that an error names the file.
    elif source:
        table = _merge_tables(table, source, "recipe")
    return validate_settings(_merge_tables(table, overrides, ""), RenderRecipe, "")


def _merge_tables(
    base: Mapping[str, Any], overrides: Mapping[str, Any], source: object, key_prefix: str = ""
) -> dict[str, Any]:
    """Merge `overrides` into `base` recursively, except that a table in [mix] replaces the base's."""
    merged = dict(base)
    seen_names = set()
    for key, value in overrides.items():
        name = normalize_key(key)
        if name in seen_names:
            raise UserError(f"{source}: {key_prefix}{name} is given twice; keep one")
        seen_names.add(name)
        if isinstance(value, Mapping):
            is_inherited = isinstance(base.get(name), Mapping) and key_prefix != "mix."
            merged[name] = _merge_tables(
                base[name] if is_inherited else {}, value, source, f"{key_prefix}{name}."
            )
        elif value is not None:
            merged[name] = value
    return merged
