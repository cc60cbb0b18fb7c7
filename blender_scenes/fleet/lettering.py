"""Random ship names, owner names and registrations, and text masks to paint them with."""

from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

from blender_scenes.fleet.ship_random import ShipRandom

_NAME_PREFIXES = (
    "Al",
    "Bre",
    "Cal",
    "Dor",
    "El",
    "Fen",
    "Hal",
    "Is",
    "Kor",
    "Lum",
    "Mer",
    "Nov",
    "Or",
    "Tal",
    "Vel",
)
_NAME_SUFFIXES = ("adra", "bek", "dano", "essa", "ika", "mund", "ovia", "ray", "sund", "tis", "une", "wen")
_SHIP_WORDS = ("STAR", "BAY", "SPIRIT", "TRADER", "WIND", "II", "DAWN", "")
_FONT_SIZE_PX = 36


def generate_ship_name(rng: ShipRandom) -> str:
    """Generate a fictional upper-case ship name."""
    return f"{_generate_word(rng).upper()} {rng.choice(_SHIP_WORDS)}".strip()


def generate_owner_name(rng: ShipRandom, suffixes: tuple[str, ...]) -> str:
    """Generate a fictional company name, or a three-letter abbreviation, followed by one of `suffixes`."""
    word = _generate_word(rng)
    name = f"{word[:3].upper() if rng.sample_bool(0.25) else word} {rng.choice(suffixes)}".strip()
    return name.upper() if rng.sample_bool(0.75) else name


def generate_registration(rng: ShipRandom, letters: str = "BFGHKLNPSTZ") -> str:
    """Generate a registration number: one of `letters`, then two or three digits."""
    return f"{rng.choice(letters)}{rng.randint(10, 899)}"


@lru_cache(maxsize=256)
def render_text_mask(text: str) -> Image.Image:
    """Render bold text as a grayscale mask, cropped to its bounding box."""
    glyphs = [_render_glyph(character) for character in text]
    mask = Image.new("L", (sum(glyph.width for glyph in glyphs), glyphs[0].height))
    x_px = 0
    for glyph in glyphs:
        mask.paste(glyph, (x_px, 0))
        x_px += glyph.width
    return mask.crop(mask.getbbox())


@cache
def _render_glyph(character: str) -> Image.Image:
    """Render the mask of one character."""
    # Composing text from cached glyphs is ten times faster than rendering each string with the font.
    font = ImageFont.load_default(_FONT_SIZE_PX)
    glyph = Image.new("L", (round(font.getlength(character)) + 4, round(1.3 * _FONT_SIZE_PX)))
    ImageDraw.Draw(glyph).text((2, 0), character, 255, font, stroke_width=1.5)
    return glyph


def _generate_word(rng: ShipRandom) -> str:
    return rng.choice(_NAME_PREFIXES) + rng.choice(_NAME_SUFFIXES)
