"""The training recipe: all settings of a fit except its data. docs/training.md lists each key.

The field names are stored in model.json and in ONNX files, and must not change.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from blender_scenes.errors import UserError, format_suggestion
from synthgen.utils.config import Settings, read_toml, validate_settings

SIDE_MULTIPLE_PX = 32
"""The backbone's stride. The height and width of the network's input must be multiples of it."""
MAX_ZOOM = 4
"""The largest factor by which training upscales a frame."""
_RECIPE_DIRECTORY = Path(__file__).with_name("recipes")

UnitInterval = Annotated[float, Field(ge=0, le=1)]
SideLength = Annotated[int, Field(ge=64, le=4096, multiple_of=SIDE_MULTIPLE_PX)]
NormName = Literal["batch", "group", "domain"]


class NetworkRecipe(Settings):
    """The [network] table: the architecture and the heads."""

    scale: int = Field(default=0, ge=0, le=7)
    # The pattern excludes timm's prefixes, such as "hf-hub:", which load from other sources.
    backbone: str | None = Field(default=None, pattern=r"^\w+(\.\w+)?$")
    lite: bool = True
    pretrained: bool = True
    norm: NormName = "batch"
    segmenter: Literal["ship_and_type", "per_class", "off"] = "ship_and_type"
    scenery: bool = True
    detector: bool = True

    @model_validator(mode="after")
    def _check_head_enabled(self) -> Self:
        if self.segmenter == "off" and not self.detector:
            raise ValueError('segmenter is "off" and detector is false; enable at least one head')
        return self


class DataRecipe(Settings):
    """The [data] table: training crops, augmentation and domain adaptation."""

    width: SideLength = 512
    height: SideLength = 256
    view_share: float = Field(default=0.5, ge=0.25, le=1)
    augment: str = "light,camera"
    close_up_share: UnitInterval = 0.4
    most_stretch: float = Field(default=1.5, ge=1, le=4)
    far_boat_share: UnitInterval = 0.4
    paste_share: UnitInterval = 0
    fda_share: UnitInterval = 0
    beta: float | None = Field(default=None, ge=0, le=0.5)
    ship_free_targets: bool = False


class TeacherRecipe(Settings):
    """The [teacher] table: pseudo-labeling of real footage."""

    share: float = Field(default=0.6, ge=0, lt=1)
    most_frames: int = Field(default=500, ge=1)
    views: int = Field(default=420, ge=4)
    steps: int = Field(default=900, ge=1)


class LossRecipe(Settings):
    """The [loss] table: the focal loss parameters and the loss weights."""

    alpha: UnitInterval = 0.25
    gamma: float = Field(default=1.5, ge=0, le=8)
    dice: float = Field(default=0.5, ge=0)
    small_ship_weight: int = Field(default=8, ge=1, le=255)


class FitRecipe(Settings):
    """The [fit] table: the run's length, the optimizer, validation and checkpoints."""

    epochs: float = Field(default=10, gt=0)
    minutes: float | None = Field(default=None, gt=0)
    batch_size: int = Field(default=12, ge=2)
    learning_rate: float = Field(default=2e-3, gt=0)
    backbone_rate_share: UnitInterval = 0.15
    frozen_stages: int = Field(default=2, ge=0, le=7)
    weight_decay: float = Field(default=0.01, ge=0)
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    seed: int = Field(default=0, ge=0, lt=2**32)
    checks: int = Field(default=4, ge=1)
    check_frames: int = Field(default=48, ge=1)
    checkpoint_seconds: float = Field(default=60, ge=0)


class TrainingRecipe(Settings):
    """A complete recipe, with one field for each TOML table."""

    network: NetworkRecipe = NetworkRecipe()
    data: DataRecipe = DataRecipe()
    teacher: TeacherRecipe = TeacherRecipe()
    loss: LossRecipe = LossRecipe()
    fit: FitRecipe = FitRecipe()


def list_recipe_names() -> list[str]:
    """Return the sorted names of the built-in recipes."""
    return sorted(path.stem for path in _RECIPE_DIRECTORY.glob("*.toml"))


def load_recipe(
    source: TrainingRecipe | Path | str | None = None, **overrides: dict[str, Any]
) -> TrainingRecipe:
    """Load and validate a recipe.

    Args:
        source: A recipe, a built-in recipe's name, a TOML file, or None for the defaults.
        overrides: Values by table name and key. None values are ignored, and `epochs` clears `minutes`.
    """
    recipe = source if isinstance(source, TrainingRecipe) else TrainingRecipe()
    if isinstance(source, Path | str):
        path = _RECIPE_DIRECTORY / f"{source}.toml" if str(source) in list_recipe_names() else Path(source)
        if not path.is_file():
            hint = format_suggestion(str(source), list_recipe_names())
            raise UserError(f"The recipe {source} is neither a file nor a named recipe; {hint}")
        recipe = validate_settings(read_toml(path), TrainingRecipe, path)
    tables = recipe.model_dump(exclude_unset=True)
    for name, table in overrides.items():
        values = {key: value for key, value in table.items() if value is not None}
        if "epochs" in values:
            values.setdefault("minutes", None)
        if values:
            tables[name] = tables.get(name, {}) | values
    return validate_settings(tables, TrainingRecipe, "")
