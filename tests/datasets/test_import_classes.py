"""An imported class that is not a vessel does not become a ship class."""

import numpy as np
import pytest
from dataset_samples import (
    BBOX_XYWH,
    create_box_mask,
    create_coco_document,
    get_boxes_by_stem,
    read_sample_source,
    write_files,
    write_rendered_dataset,
)

from blender_scenes.errors import UserError
from blender_scenes.fleet import SHIP_TYPES
from synthgen.dataset.classes import ClassAction
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.importing import import_dataset, open_any, open_labelled
from synthgen.importing.class_vocabulary import find_class_meaning, is_ship_class

COCO_CLASSES = """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
    fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra,
    giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite,
    baseball bat, baseball glove, skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife,
    spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
    potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven,
    toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier, toothbrush"""
# The ship classes and the non-ship classes of annotation dataset.
CLASS_LISTS = {
    "COCO": ("boat", COCO_CLASSES.replace(" boat,", "")),
    "SMD": (
        "Ferry, Vessel/ship, Speed boat, Boat, Kayak, Sail boat",
        "Buoy, Swimming person, Flying bird/plane, Other",
    ),
    "SeaShips": (
        "ore carrier, bulk cargo carrier, general cargo ship, container ship, fishing boat, passenger ship",
        "__background__",
    ),
    "LaRS": (
        "Boat/ship, Row boats",
        "Static Obstacle, Water, Sky, Paddle board, Buoy, Swimmer, Animal, Float, Other",
    ),
    "MODS": ("ship", "person, other, obstacle"),
    "SeaDronesSee": (
        "boat, jetski",
        "ignored, swimmer, floater, life_saving_appliances, life jacket, buoy, swimmer on boat",
    ),
    "ABOships": (
        "Boat, Cargoship, Cruiseship, Ferry, Militaryship, Miscboat, Motorboat, Passengership, Sailboat",
        "Miscellaneous, Seamark",
    ),
    "DOTA": (
        "ship",
        """plane, storage-tank, baseball-diamond, tennis-court, basketball-court, ground-track-field, harbor,
        bridge, large-vehicle, small-vehicle, helicopter, roundabout, soccer-ball-field, swimming-pool,
        container-crane, airport, helipad""",
    ),
    "compounds": (
        """pilot boat, buoy tender, BuoyTenders, car carrier, Car_Ferries, aircraft carrier, carrier_aircraft,
        helicopter destroyer, boat at pier, boat with people, water bus, water taxi, coast guard, ocean liner,
        river cruiser, crane barge, harbour tug, other ship, ship_unknown, life raft, lifeboat, jet ski,
        dock landing ship, rock barge, Sea Bear, vehicles carrier, ice breaker, unmanned surface vehicle,
        human-powered""",
        """person in water, Person-In-Water, PERSONS, People, pier_post, Piers, jetties, buoy_red, RedBuoy,
        buoy2, sea mark, light house, ship wake, boat trailer, ferry terminal, person on boat, wind turbines,
        not ship, no_ship, DontCare, ignored regions, beaches""",
    ),
    "built-in": (", ".join(SHIP_TYPES), "sea"),
    "unknown": ("Type 45, class 0, 7, cat_1, amphibious transport dock, RHIB, object, 拖船, s", "sea"),
}
CLASS_NAMES = ["buoy", "Person", "tug", "ignored"]


def create_label_files(dataset_format):
    """Return the files of one frame that has one object of annotation of CLASS_NAMES, at BBOX_XYWH."""
    match dataset_format:
        case "coco":
            categories = [{"id": index, "name": name} for index, name in enumerate(CLASS_NAMES)]
            records = [{"bbox": BBOX_XYWH, "category_id": index} for index in range(len(CLASS_NAMES))]
            return {"labels.json": create_coco_document(*records, categories=categories)}
        case "yolo":
            rows = "".join(f"{index} 0.225 0.25 0.25 0.3\n" for index in range(len(CLASS_NAMES)))
            return {"a.txt": rows, "classes.txt": "\n".join(CLASS_NAMES)}
        case "voc":
            box = "<bndbox><xmin>5</xmin><ymin>3</ymin><xmax>14</xmax><ymax>8</ymax></bndbox>"
            objects = "".join(f"<object><name>{name}</name>{box}</object>" for name in CLASS_NAMES)
            return {"a.xml": f"<annotation><filename>a.jpg</filename>{objects}</annotation>"}
        case "labelme":
            return {"a.json": create_labelme_document(CLASS_NAMES)}


def create_labelme_document(names):
    shapes = [{"label": name, "points": [[4, 2], [14, 8]], "shape_type": "rectangle"} for name in names]
    return {"imagePath": "a.jpg", "shapes": shapes}


@pytest.mark.parametrize("dataset_name", CLASS_LISTS)
def test_is_ship_class_separates_published_classes(dataset_name):
    ship_names, other_names = (
        [name.strip() for name in names.split(",")] for names in CLASS_LISTS[dataset_name]
    )
    assert list(filter(is_ship_class, [*ship_names, *other_names])) == ship_names


@pytest.mark.parametrize("name", ["Other", "unknown", "Miscellaneous", "ignored", "Paddle board"])
def test_find_class_meaning_ignores_possible_ships(name):
    assert find_class_meaning(name) is ClassAction.IGNORE


@pytest.mark.parametrize("dataset_format", ["coco", "yolo", "voc", "labelme"])
def test_open_labelled_keeps_only_ships(tmp_path, caplog, dataset_format):
    dataset = open_labelled(write_files(tmp_path, {"a.jpg": None, **create_label_files(dataset_format)}))
    assert dataset.categories == ["tug"]
    ship, region = dataset.frames[0].annotations
    assert (ship.category, ship.bbox, ship.iscrowd) == ("tug", BBOX_XYWH, False)
    assert (region.bbox, region.iscrowd) == (BBOX_XYWH, True)
    assert all(text in caplog.text for text in ("'buoy'", "'Person'", "'ignored'", "--rename"))


@pytest.mark.parametrize(
    ("rename", "expected"),
    [
        ({"buoy": "buoy"}, ["buoy", "tug"]),
        ({"person": "ship", "ignored": "ship"}, ["ship", "tug", "ship"]),
        ({"*": "other"}, ["other"]),
        ({"buoy": "ship", "tug": "land"}, ["ship"]),
    ],
)
def test_import_rename_overrides_vocabulary(tmp_path, rename, expected):
    dataset = read_sample_source(
        tmp_path, {"a.jpg": None, **create_label_files("coco")}, rename=rename
    ).dataset
    assert [ship.category for ship in dataset.frames[0].ships] == expected


def test_open_any_keeps_classes_of_native_dataset(tmp_path):
    write_rendered_dataset(tmp_path, ("buoy",), count=1)
    assert get_boxes_by_stem(open_any(tmp_path)) == {"001": [("buoy", BBOX_XYWH)]}


def test_open_labelled_rejects_source_without_ship_classes(tmp_path):
    files = {"a.jpg": None, "a.json": create_labelme_document(["buoy"])}
    assert read_sample_source(tmp_path, files, assume_empty=True).dataset.frames[0].has_ship_labels
    with pytest.raises(UserError, match="no labelled frames"):
        open_labelled(tmp_path)


def test_labelme_reader_keeps_ignore_regions_beside_dropped_classes(tmp_path):
    document = create_labelme_document(["buoy", "__ignore__", "tug"])
    document["shapes"].append({"label": "buoy", "points": [[1, 1]], "shape_type": "point"})
    (frame,) = read_sample_source(tmp_path, {"a.jpg": None, "a.json": document}).dataset.frames
    assert [annotation.iscrowd for annotation in frame.annotations] == [True, False]


def test_mask_reader_maps_non_ship_classes_to_background(tmp_path):
    mask = create_box_mask().astype(np.uint8)
    mask[-1, :5] = [2, 3, 4, 5, 6]
    files = {"images/a.jpg": None, "masks/a.png": mask}
    result = read_sample_source(tmp_path, files, classes="water,tug,Pier,buoys,person,ship wake,other")
    dataset = result.dataset
    names = dict(enumerate(dataset.semantic_classes)) | {IGNORE_INDEX: "ignored"}
    values = dataset.semantic(dataset.frames[0])[-1, :5]
    assert [names[value] for value in values] == ["land", "land", "not ship", "sea", "ignored"]
    assert [(ship.category, ship.bbox) for ship in dataset.frames[0].ships] == [("tug", BBOX_XYWH)]
    assert "'Pier', 'buoys'" in result.notes[0] and "water" not in "".join(result.notes)
    renamed = read_sample_source(
        tmp_path, files, classes="water,tug,Pier,buoys,person,wake,other", rename={"buoys": "buoy"}
    )
    assert renamed.dataset.categories == ["tug", "buoy"]


def test_mask_reader_creates_ignore_regions_for_ignored_objects_only(tmp_path):
    mask = create_box_mask().astype(np.uint8)
    mask[12:15, 20:24] = 2
    mask[12:14, 30:33] = 3
    mask[-1] = 4
    files = {"images/a.jpg": None, "masks/a.png": mask}
    (frame,) = read_sample_source(
        tmp_path, files, classes="water,tug,kayak,other,void", ignore=["kayak"]
    ).dataset.frames
    actual = [(annotation.bbox, annotation.iscrowd) for annotation in frame.annotations]
    assert actual == [(BBOX_XYWH, False), ((20, 12, 4, 3), True), ((30, 12, 3, 2), True)]


def test_import_converts_ignored_class_to_ignore_region(shared, tmp_path):
    dataset = import_dataset(shared / "cases/coco-ignored-class/in", tmp_path / "out").dataset
    actual = [
        (annotation.category, annotation.bbox, annotation.iscrowd)
        for annotation in dataset.frames[0].annotations
    ]
    assert actual == [("boat", (100, 90, 80, 30), False), ("boat", (0, 0, 60, 20), True)]
