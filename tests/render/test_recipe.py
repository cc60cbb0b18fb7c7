"""Loading, merging and validation of render recipes."""

import subprocess
import sys

import pytest

from blender_scenes.errors import UserError
from synthgen.recipe import load_recipe


@pytest.fixture
def load_recipe_text(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "custom.toml").write_bytes(text.encode(encoding))
        return load_recipe(tmp_path / "custom.toml")

    return load_text


def test_recipe_command_prints_the_default_recipe(load_recipe_text):
    result = subprocess.run(
        [sys.executable, "-m", "synthgen", "recipe"], capture_output=True, text=True, check=True
    )
    recipe = load_recipe_text(result.stdout)
    assert recipe == load_recipe()
    assert recipe.sweep.ranges_m == tuple(range(100, 5001, 100))
    assert recipe.sweep.headings_deg == tuple(range(0, 360, 5))


def test_load_recipe_round_trips_a_serialized_recipe():
    recipe = load_recipe(seed=4, camera={"pitch_deg": 2}, mix={"types": {"car-carrier": 1}})
    assert load_recipe(recipe.model_dump(mode="json")) == recipe


def test_load_recipe_merges_tables_but_replaces_mix_weights(load_recipe_text):
    recipe = load_recipe_text("[weather.fog]\nvisibility_km = 2\n[mix]\nweather = { fog = 1 }")
    assert recipe.weather["fog"].visibility_km == (2, 2)
    assert recipe.weather["fog"].cloud_cover == load_recipe().weather["fog"].cloud_cover
    assert (recipe.mix.weather, recipe.mix.water) == ({"fog": 1}, load_recipe().mix.water)


def test_load_recipe_accepts_bom_crlf_and_mixed_case_keys(load_recipe_text):
    recipe = load_recipe_text('Size = "640 X 360"\r\n\r\n[ Camera ]\r\nFOV-deg = "60:30"\r\n', "utf-8-sig")
    assert (recipe.size, recipe.camera.fov_deg) == ((640, 360), (30, 60))


@pytest.mark.parametrize(
    ("text", "expected_headings"),
    [
        ("0:1:0.1", [index / 10 for index in range(11)]),
        ("10:35:10", [10, 20, 30]),
        ("0:360:120", [0, 120, 240]),
        ("5, -5", [5, 355]),
    ],
)
def test_load_recipe_expands_inclusive_steps_and_deduplicates_headings(text, expected_headings):
    assert list(load_recipe(sweep={"headings_deg": text}).sweep.headings_deg) == expected_headings


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("[camera]\nfov = 30", "custom.toml: camera: unknown key 'fov'; did you mean 'fov_deg'?"),
        ("[camra]\nfov_deg = 30", "did you mean 'camera'?"),
        (
            "[camera]\nfov_deg = 200",
            "camera.fov_deg = 200: must be from 0.2 to 130; the nearest valid value is 130",
        ),
        ("[camera]\nheight_m = -1", "the nearest valid value is 0.3"),
        ("[camera]\nheight_m = nan", "not a number"),
        ("[camera]\nheight_m = true", "not a number"),
        ('[camera]\nheight_m = "2,5"', "decimal point"),
        ("[mix]\nweather = { fogg = 1 }", "did you mean 'fog'?"),
        ("[mix]\nscenes = { harbor = 1 }", "did you mean 'harbour'?"),
        ("[mix]\nwater = { blue = 0 }", "above 0"),
        ("[weather.sunst]\ncloud_cover = 0", "did you mean 'sunset'?"),
        ('[sweep]\nranges_m = "1,000"', "thousands"),
        ('[sweep]\nranges_m = "100:50:10"', "START:END:STEP"),
        ('[sweep]\nranges_m = "100:1e9:1"', "larger step"),
        ('size = "9000x9000"', "4096x2304"),
        ("seed = 1\nSeed = 2", "twice"),
        ("seed = ", "not valid TOML"),
        ("weather = 3", "weather"),
    ],
)
def test_load_recipe_reports_invalid_keys_and_values(load_recipe_text, text, expected_message):
    with pytest.raises(UserError) as error:
        load_recipe_text(text)
    assert expected_message in str(error.value)


def test_load_recipe_does_not_treat_list_commas_as_thousands_separators():
    sweep = load_recipe(sweep={"ranges_m": "50,100,200", "headings_deg": "5,100,200"}).sweep
    assert (sweep.ranges_m, sweep.headings_deg) == ((50, 100, 200), (5, 100, 200))
