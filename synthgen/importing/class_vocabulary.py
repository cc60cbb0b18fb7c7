"""The vocabulary of non-ship class names in imported labels. Any other name is a ship class."""

import re

from synthgen.dataset.classes import ClassAction
from synthgen.dataset.naming import fold_name
from synthgen.dataset.records import NOT_SHIP, OBSTACLE

type ClassMeaning = str | ClassAction
"""One of NON_SHIP_CLASSES, or ClassAction.IGNORE for a class that may or may not be a ship."""


def _split_words(name: str) -> tuple[str, ...]:
    """Return the singular, lower-case words of a name in any case convention, without digits."""
    words = re.findall(r"[^\W\d_]+", fold_name(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)))
    return tuple(map(_singularize_word, words))


def _singularize_word(word: str) -> str:
    word = re.sub("ies$", "y", word)
    return re.sub(r"(?<=ch|sh|ss)es$|(?<=\w\w[^su])s$", "", word)


def _parse_vocabulary(table: dict[ClassMeaning, str]) -> dict[tuple[str, ...], ClassMeaning]:
    return {_split_words(name): meaning for meaning, names in table.items() for name in names.split(",")}


_SEMANTIC_NAMES = _parse_vocabulary(
    {
        "sky": "sky",
        "sea": "sea, water, ocean, river",
        "land": "land, shore, coast, ground",
        NOT_SHIP: "not ship, background, bg",
        OBSTACLE: "obstacle",
        ClassAction.IGNORE: "ignore, ignored, void, unknown, unlabelled, unlabeled",
    }
)
# These match only a whole name: "other ship", "water bus" and "Sea Bear" are ships.
_WHOLE_NAMES = _SEMANTIC_NAMES | _parse_vocabulary(
    {
        "sky": "cloud, sun, moon",
        "sea": "lake, seawater, sea water, open sea, open water, water surface, sea surface",
        "land": """static obstacle, harbor, harbour, port, marina, airport, helipad, roundabout, storage tank,
            baseball diamond, tennis court, basketball court, ground track field, soccer ball field,
            swimming pool, crane, container crane, gantry crane, oil rig, oil platform, offshore platform,
            wind farm, fish farm, city, sand, grass, forest, road, sign, lock, ice, horizon""",
        # COCO's classes come first.
        NOT_SHIP: """bicycle, motorcycle, motorbike, bus, buses, train, traffic light, fire hydrant,
            stop sign, parking meter, bench, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe,
            backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite,
            baseball bat, baseball glove, skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork,
            knife, spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut,
            cake, chair, couch, sofa, potted plant, bed, dining table, toilet, tv, tv monitor, laptop, mouse,
            remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase,
            scissors, teddy bear, hair drier, toothbrush, vehicle, large vehicle, small vehicle, drone, uav,
            whale, dolphin, seal, fish, duck, swan, gull, seagull, log, man, woman, diver, float,
            man overboard, life saving appliance, life jacket, life vest, life ring, fishing net, no ship,
            non ship, no boat, not boat, not a ship, not a boat, non vessel, negative""",
        OBSTACLE: "dynamic obstacle, floating obstacle",
        ClassAction.IGNORE: """other, misc, miscellaneous, miscellaneous floater, other object,
            unknown object, floating object, undefined, unidentified, unclassified, uncertain, unsure,
            dont care, don't care, ignore region, ignored region, ignore area, ignored area, crowd,
            paddle board, stand up paddle board, windsurfer, kitesurfer, mast""",
    }
)
_JOINED_NAMES = {"".join(words): meaning for words, meaning in _WHOLE_NAMES.items()}
# These match the last word of a name, even after a vessel word: "ship wake", "boat trailer".
_HEAD_NOUNS = _parse_vocabulary(
    {
        "sea": "wake, wave, reflection, glint, foam",
        "land": """dock, wharf, wharves, berth, terminal, ramp, slipway, shipyard, boathouse, bridge,
            building, tower, wall, seawall, pole, post, pile, piling, bollard, beacon, marker, turbine,
            windmill, island, islet, rock, reef, cliff, beach, mountain, hill, tree, vegetation, shoreline,
            coastline, riverbank, iceberg""",
        NOT_SHIP: "trailer, shadow, debris, garbage, trash, litter, flotsam, driftwood, surfer, floater",
    }
)
# These match any word of a name that has no vessel word: "buoy_red", "swimming person".
_KEYWORDS = _parse_vocabulary(
    {
        "land": "buoy, seamark, pier, jetty, quay, breakwater, lighthouse",
        NOT_SHIP: """person, people, human, pedestrian, swimmer, lifebuoy, animal, bird, plane, airplane,
            aeroplane, aircraft, helicopter, car, truck""",
    }
)
_VESSEL_WORD = re.compile(
    r"(boat|ship|vessel|(?<!air)craft|carrier|tender|layer|ferry|tanker|barge|tug|yacht|liner|cruiser|kayak"
    r"|canoe|raft|dinghy|ski|transport|transporter|freighter|cargo|roro|trawler|dredger|cutter|destroyer"
    r"|frigate|catamaran|launch|powered)$"
)
_DOCK_SHIP_WORDS = frozenset({"amphibious", "landing"})  # A "landing platform dock" is a warship.
_PREPOSITIONS = frozenset({"in", "on", "at", "with", "without", "near", "under", "by", "beside", "behind"})


def find_class_meaning(name: str) -> ClassMeaning | None:
    """Return the semantic class or the action for the class `name`, or None for a ship class.

    Fixed structures and buoys are land, as in rendered masks. People, animals and vehicles are NOT_SHIP.
    """
    words = _split_words(name)
    # "person on boat" is a person, and "boat at pier" is a boat.
    preposition_indices = (index for index, word in enumerate(words) if index and word in _PREPOSITIONS)
    subject = words[: next(preposition_indices, len(words))]
    if _DOCK_SHIP_WORDS.intersection(subject) and subject[-1] == "dock":
        return None
    whole_name = "" if re.search(r"\d", name) else "".join(subject)  # "cat 1" is a numbered category.
    if meaning := _JOINED_NAMES.get(whole_name) or _HEAD_NOUNS.get(subject[-1:]):
        return meaning
    if any(_VESSEL_WORD.search(word) for word in subject):
        return None
    keys = [*((word,) for word in reversed(subject)), ("".join(subject),)]
    return next((_KEYWORDS[key] for key in keys if key in _KEYWORDS), None)


def find_semantic_class(name: str) -> ClassMeaning | None:
    """Return the meaning of a synonym of a semantic class, such as "water", or else None.

    As the new name in `--rename`, only these synonyms are not ship classes.
    """
    return None if re.search(r"\d", name) else _SEMANTIC_NAMES.get(_split_words(name))


def is_ship_class(name: str) -> bool:
    """Return whether `name` is absent from the vocabulary of non-ship classes."""
    return find_class_meaning(name) is None
