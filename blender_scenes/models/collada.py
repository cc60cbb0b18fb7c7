"""Read a Collada file as polygon meshes and their instances, in the file's own axes and units.

pycollada decodes the geometry and the transforms. References between elements are resolved here, because its
document loader discards a whole mesh for one missing material, and a whole scene for one missing node.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, parse

import numpy as np
from collada import Collada, scene
from collada.common import DaeBrokenRefError, DaeError, DaeUnsupportedError
from collada.geometry import Geometry
from collada.polylist import Polylist
from collada.primitive import Primitive

from blender_scenes.models.source import Axis, CoordinateConvention, ModelError, check_triangle_count

_UP_AXES: dict[str, Axis] = {"X_UP": "+X", "Y_UP": "+Y", "Z_UP": "+Z"}
_TRANSFORMS = {
    "matrix": scene.MatrixTransform,
    "rotate": scene.RotateTransform,
    "scale": scene.ScaleTransform,
    "translate": scene.TranslateTransform,
}
_FACE_TAGS = ("polygons", "polylist", "triangles", "trifans", "tristrips")
_MSVC_NAN = re.compile(r"-?1\.#\w+|-?nan\(ind\)")


@dataclass(frozen=True)
class ColladaMaterial:
    """A diffuse color or texture."""

    color: tuple[float, ...] = (0.8, 0.8, 0.8)  # linear RGB
    image_path: str | None = None  # as written in the file; replaces `color`
    uses_alpha: bool = False


@dataclass(frozen=True, eq=False)
class Polygons:
    """The faces of one geometry that share a material symbol. C is the sum of `corner_counts`."""

    material_symbol: str | None
    corner_counts: np.ndarray  # (F,)
    vertices: np.ndarray  # (V, 3)
    vertex_indices: np.ndarray  # (C,)
    normals: np.ndarray | None  # (C, 3)
    uvs: np.ndarray | None  # (C, 2)
    colors: np.ndarray | None  # (C, 3 or 4) sRGB


@dataclass(frozen=True, eq=False)
class ColladaInstance:
    """One placement of a geometry in the scene."""

    name: str
    matrix: np.ndarray  # (4, 4)
    geometry: tuple[Polygons, ...]  # the same object in every instance of one geometry
    materials: tuple[ColladaMaterial | None, ...]  # one for each item of `geometry`


@dataclass(frozen=True)
class ColladaModel:
    """The flattened scene of a Collada file."""

    instances: list[ColladaInstance]
    convention: CoordinateConvention
    notes: tuple[str, ...]  # what was ignored


def read_collada(path: Path) -> ColladaModel:
    """Read the default scene. No other file is opened; expat rejects entity bombs and external entities."""
    try:
        root = parse(path).getroot()
    except (ParseError, LookupError, ValueError) as error:  # The last two are for unknown encodings.
        raise ModelError(
            f"it cannot be read as .dae ({error}). Download it again, or export it again as UTF-8."
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    try:
        return _SceneReader(root).read_model()
    except RecursionError:
        raise ModelError(
            "its nodes instantiate each other in a cycle, or are nested too deeply. Export it again, "
            "preferably as .glb."
        ) from None
    except (DaeError, ValueError, TypeError, LookupError, AttributeError) as error:
        # pycollada raises the built-in types for absent attributes and for arrays of the wrong length.
        raise ModelError(
            f"it cannot be read as .dae ({error}). Export it again, preferably as .glb."
        ) from None


class _SceneReader:
    def __init__(self, root: Element) -> None:
        self._root = root
        self._elements = {(element.tag, element.get("id")): element for element in root.iterfind(".//*[@id]")}
        self._ignored: set[str] = set()
        self._document = Collada(ignore=[DaeUnsupportedError])  # Such as an input of unknown semantic.
        self._document.tag = str  # The tags have no namespace.
        # An element is decoded once, however many nodes instantiate it.
        self._get_geometry = cache(self._load_geometry)
        self._get_material = cache(self._load_material)
        self._get_triangle_count = cache(self._count_triangles)

    def read_model(self) -> ColladaModel:
        link = self._root.find("scene/instance_visual_scene")
        visual_scene = None if link is None else self._resolve_element("visual_scene", link.get("url"))
        if visual_scene is None:
            visual_scene = next(self._root.iter("visual_scene"), Element("visual_scene"))
        check_triangle_count(self._get_triangle_count(visual_scene))  # Before instances are expanded.
        instances = list(self._expand_instances(visual_scene, np.eye(4)))
        notes = (f"ignored {', '.join(sorted(self._ignored))}",) if self._ignored else ()
        return ColladaModel(instances, _read_convention(self._root), notes)

    def _resolve_element(self, tag: str, url: str | None) -> Element | None:
        element_id = (url or "").strip().removeprefix("#")
        for key in (element_id, unquote(element_id)):
            if (tag, key) in self._elements:
                return self._elements[tag, key]
        self._ignored.add(f"the missing {tag} {element_id!r}")
        return None

    def _iterate_children(self, node: Element) -> Iterator[Element]:
        for child in node:
            if child.tag == "node":
                yield child
            elif child.tag == "instance_node":
                target = self._resolve_element("node", child.get("url"))
                if target is not None:
                    yield target

    def _iterate_geometry(
        self, node: Element
    ) -> Iterator[tuple[Element, tuple[Polygons, ...], Element | None]]:
        """Yield each instantiating element, its geometry, and the <skin> that places it, if any."""
        for link in node:
            url = link.get("url")
            skin = None
            if link.tag == "instance_controller":
                controller = self._resolve_element("controller", url)
                if controller is None:
                    continue
                skin = controller.find("skin")
                url = controller.findall("*[@source]")[0].attrib["source"]
                morph = self._elements.get(("controller", url.removeprefix("#")))
                if morph is not None:
                    url = morph.findall("morph")[0].get("source")
            elif link.tag != "instance_geometry":
                continue
            element = self._resolve_element("geometry", url)
            if element is not None and self._get_geometry(element):
                yield link, self._get_geometry(element), skin

    def _count_triangles(self, node: Element) -> int:
        direct_count = sum(
            len(polygons.vertex_indices) - 2 * len(polygons.corner_counts)
            for _, geometry, _ in self._iterate_geometry(node)
            for polygons in geometry
        )
        return direct_count + sum(map(self._get_triangle_count, self._iterate_children(node)))

    def _expand_instances(self, node: Element, matrix: np.ndarray) -> Iterator[ColladaInstance]:
        for child in node:
            if child.tag in _TRANSFORMS:
                matrix = matrix @ _TRANSFORMS[child.tag].load(self._document, _repair_numbers(child)).matrix
            elif child.tag in ("lookat", "skew"):
                self._ignored.add(f"<{child.tag}>")
        for link, geometry, skin in self._iterate_geometry(node):
            bindings = {
                binding.get("symbol"): binding.get("target") for binding in link.iter("instance_material")
            }
            urls = (bindings.get(polygons.material_symbol) for polygons in geometry)
            yield ColladaInstance(
                node.get("name") or node.get("id") or "node",
                matrix if skin is None else matrix @ _read_bind_matrix(skin),
                geometry,
                tuple(self._get_material(url) if url else None for url in urls),
            )
        for child in filter(self._get_triangle_count, self._iterate_children(node)):
            yield from self._expand_instances(child, matrix)

    def _load_geometry(self, element: Element) -> tuple[Polygons, ...]:
        mesh = element.find("mesh")
        if mesh is None:
            self._ignored.update(f"<{child.tag}>" for child in element if child.tag not in ("asset", "extra"))
            return ()
        self._normalize_mesh(mesh)
        try:
            primitives = Geometry.load(self._document, {}, element).primitives
        except DaeBrokenRefError as error:
            self._ignored.add(f"the geometry {element.get('id')!r} ({error.msg})")
            return ()
        return tuple(
            polygons for polygons in map(_convert_primitive, primitives) if len(polygons.corner_counts)
        )

    def _normalize_mesh(self, mesh: Element) -> None:
        """Remove or rewrite whatever makes pycollada reject a mesh that has usable faces."""
        for child in list(mesh):
            if outlines := child.findall("ph/p"):
                self._ignored.add("holes in polygons")
                child.extend(outlines)
            if child.tag in ("lines", "linestrips"):
                self._ignored.add(f"<{child.tag}>")
            has_faces = child.tag in _FACE_TAGS and any(
                (index_list.text or "").strip() for index_list in child.iterfind("p")
            )
            if not (has_faces or child.tag == "vertices" or child.find("float_array") is not None):
                mesh.remove(child)
        for array in mesh.iter("float_array"):
            _repair_numbers(array)
        for link in mesh.iterfind(".//input[@semantic='TEXCOORD']"):
            source = self._elements.get(
                ("source", link.attrib["source"].removeprefix("#")), Element("source")
            )
            for parameter, name in zip(source.iter("param"), "STP", strict=False):
                parameter.set("name", name)

    def _load_material(self, url: str) -> ColladaMaterial | None:
        material = self._resolve_element("material", url)
        link = None if material is None else material.find("instance_effect")
        effect = None if link is None else self._resolve_element("effect", link.get("url"))
        if effect is None:
            return None
        shader = "profile_COMMON/technique/*"
        # Only a texture makes cutouts: exporters disagree on whether a constant 0 or 1 is transparent.
        uses_alpha = effect.find(f"{shader}/transparent/texture") is not None
        result = ColladaMaterial()
        for channel in ("diffuse", "emission"):  # An unlit material has its color in the second.
            if (texture := effect.find(f"{shader}/{channel}/texture")) is not None:
                image_path = self._find_image_path(effect, texture.get("texture", ""))
                return ColladaMaterial(image_path=image_path, uses_alpha=uses_alpha)
            if (color := effect.find(f"{shader}/{channel}/color")) is not None:
                red, green, blue, *_ = map(float, (_repair_numbers(color).text or "").split())
                if any((red, green, blue)):
                    return ColladaMaterial((red, green, blue))
                if channel == "diffuse":
                    result = ColladaMaterial((0, 0, 0))
        return result

    def _find_image_path(self, effect: Element, name: str) -> str:
        """Follow sampler, surface and image. Exporters omit either of the first two."""
        parameters = {parameter.get("sid"): parameter for parameter in effect.iter("newparam")}
        for step in ("sampler2D/source", "surface/init_from"):
            parameter = parameters.get(name, Element("newparam"))
            link = parameter.find("sampler2D/instance_image")  # Collada 1.5
            name = parameter.findtext(step, name).strip() if link is None else link.attrib["url"]
        image = self._resolve_element("image", name)
        reference = (
            "" if image is None else image.findtext("init_from/ref") or image.findtext("init_from", "")
        )
        return unquote(reference.strip()).removeprefix("file://") or name


def _convert_primitive(primitive: Primitive) -> Polygons:
    indices = primitive.index.reshape(-1, primitive.nindices)
    counts = primitive.vcounts if isinstance(primitive, Polylist) else np.full(len(indices) // 3, 3)
    if counts.sum() != len(indices) or indices[:, primitive.sources["VERTEX"][0][0]].min(initial=0) < 0:
        raise ValueError("a polygon list has a negative index, or does not match its <vcount>")
    indices = indices[np.repeat(counts >= 3, counts)]

    def gather_corners(semantic: str) -> np.ndarray | None:
        for offset, *_, source in primitive.sources.get(semantic, ()):
            return source.data[indices[:, offset]]
        return None

    offset, *_, positions = primitive.sources["VERTEX"][0]
    used_indices, vertex_indices = np.unique(indices[:, offset], return_inverse=True)
    return Polygons(
        primitive.material,
        counts[counts >= 3],
        positions.data[used_indices],
        vertex_indices,
        gather_corners("NORMAL"),
        gather_corners("TEXCOORD"),
        gather_corners("COLOR"),
    )


def _repair_numbers(element: Element) -> Element:
    """Rewrite the decimal commas and NaN spellings of exporters that use the C library's formatting."""
    element.text = _MSVC_NAN.sub("0", element.text or "").replace(",", ".")
    return element


def _read_bind_matrix(skin: Element) -> np.ndarray:
    """Return the (4, 4) matrix that puts a skinned mesh in its bind pose."""
    element = skin.find("bind_shape_matrix")
    return np.eye(4) if element is None else scene.MatrixTransform.load(None, _repair_numbers(element)).matrix


def _read_convention(root: Element) -> CoordinateConvention:
    up = _UP_AXES.get(root.findtext("asset/up_axis", "").strip().upper(), "+Y")
    unit = root.find("asset/unit")
    return CoordinateConvention(up, True, _parse_meters("1" if unit is None else unit.get("meter", "1")))


def _parse_meters(text: str) -> float | None:
    """Return None for an invalid unit, so that the size is estimated as for a unitless format."""
    try:
        meters = float(text.replace(",", "."))
    except ValueError:
        return None
    return meters if 0 < meters < math.inf else None
