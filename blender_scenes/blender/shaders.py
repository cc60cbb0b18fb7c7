"""The three shaders: sky, water, and the paint of all other objects.

Each is one BSDF plus emission, because a shader that selects a lobe at random is noisy at low sample counts.
"""

from typing import Any

import bpy
import numpy as np

from blender_scenes.blender.meshes import COLOR_ATTRIBUTE, create_image
from blender_scenes.blender.nodes import NodeOutput, ShaderGraph, create_material
from blender_scenes.camera import Camera
from blender_scenes.environment.illumination import OCCLUSION_DISTANCE_M, Illumination
from blender_scenes.environment.sea import FOAM_ALBEDO, SeaTextures
from blender_scenes.environment.sky import SkyTextures, sample_airlight

# Ambient light has two terms: a ray-traced one that nearby objects can occlude, and a noise-free one that
# depends only on the surface normal.
_TRACED_AMBIENT_WEIGHT = 0.48
_UNOCCLUDED_AMBIENT_WEIGHT = 0.4
_WAKE_REFLECTANCE_SCALE = 0.75  # A wake's faces tilt toward the camera, so they reflect less than the sea.


class SceneShaders:
    """The world shader and the materials of one environment. They are empty until `set_camera` is called."""

    def __init__(self, illumination: Illumination) -> None:
        self._illumination = illumination
        self.world = bpy.data.worlds.new("sky")
        self.world.cycles.sampling_method = "NONE"
        self._paint_group = bpy.data.node_groups.new("lit paint", "ShaderNodeTree")
        self._paint_group.interface.new_socket("Color", in_out="INPUT", socket_type="NodeSocketColor")
        self._paint_group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
        self._paint_materials: dict[int, tuple[np.ndarray | None, Any]] = {}
        self._water_materials: list[tuple[Any, Any]] = []
        self._camera_images: list[Any] = []

    def set_camera(self, camera: Camera, sky: SkyTextures, sea: SeaTextures) -> None:
        """Rebuild the images and node graphs that depend on the camera."""
        self._camera = camera
        self._sea = sea
        texel_centers = (np.arange(32) + 0.5) / 32
        rays = camera.compute_rays(texel_centers * camera.width_px, texel_centers[:, None] * camera.height_px)
        # Cycles never reloads an image, and can mistake a new image for a removed one. So the old images are
        # neither reused nor removed: only their pixels are freed.
        for image in self._camera_images:
            image.buffers_free()
        self._airlight_image = create_image("airlight", sample_airlight(sky, camera.tan_half_fov, rays))
        self._sky_image = create_image("sky", sky.image)
        self._sky_reflection_image = create_image("sky reflection", sky.reflection)
        self._sea_specular_image = create_image("sea specular", sea.specular)
        self._sea_emission_image = create_image("sea emission", sea.emission)
        self._camera_images = [
            self._airlight_image,
            self._sky_image,
            self._sky_reflection_image,
            self._sea_specular_image,
            self._sea_emission_image,
        ]
        self._build_world_graph(ShaderGraph(self.world.node_tree))
        self._build_paint_graph(ShaderGraph(self._paint_group))
        for material, foam_image in self._water_materials:
            self._build_water_graph(ShaderGraph(material.node_tree), foam_image)

    def create_water_material(self, foam_texture: np.ndarray | None) -> Any:
        """Create the sea's material, or a wake's if given a texture whose alpha is the foam's opacity."""
        material, _ = create_material("sea")
        foam_image = None if foam_texture is None else create_image("foam", foam_texture)
        self._water_materials.append((material, foam_image))
        return material

    def get_paint_material(self, texture: np.ndarray | None) -> Any:
        """Return the cached material for ships and land with `texture`, or without a texture if None."""
        if id(texture) not in self._paint_materials:
            # The reference to the texture keeps its id unique.
            self._paint_materials[id(texture)] = (texture, self._create_paint_material(texture))
        return self._paint_materials[id(texture)][1]

    def _build_world_graph(self, graph: ShaderGraph) -> None:
        uv = self._add_sky_uv(graph, graph.add_node("TexCoord")["Generated"])
        direct, reflected = (
            graph.add_node("Background", graph.add_image_texture(image, uv)[0])[0]
            for image in (self._sky_image, self._sky_reflection_image)
        )
        ambient = graph.add_node(
            "Background", (*self._illumination.ambient_color, 1), _TRACED_AMBIENT_WEIGHT
        )[0]
        light_path = graph.add_node("LightPath")
        sky = graph.add_shader_switch(light_path["Is Camera Ray"], direct, reflected)
        graph.add_node("OutputWorld", graph.add_shader_switch(light_path["Is Diffuse Ray"], ambient, sky))

    def _build_water_graph(self, graph: ShaderGraph, foam_image: Any) -> None:
        uv = graph.add_node("TexCoord")["Window"] * (1, self._camera.height_px / len(self._sea.emission), 0)
        specular = graph.add_image_texture(self._sea_specular_image, uv, interpolation="Closest")
        emission = graph.add_image_texture(self._sea_emission_image, uv, interpolation="Closest")
        if foam_image is None:
            glossy = graph.add_node(
                "BsdfAnisotropic", specular["Alpha"], distribution="GGX", Roughness=0, Normal=specular[0]
            )
            surface = glossy[0] + graph.add_emission(emission[0])
        else:
            # A traced reflection would hit the wake's own slope and be black.
            reflected_ray = graph.add_math("REFLECT", _add_ray_direction(graph), specular[0])
            sky_color = self._add_sky_reflection(graph, reflected_ray)
            water_color = sky_color * (specular["Alpha"] * _WAKE_REFLECTANCE_SCALE) + emission[0]
            foam_opacity = graph.add_image_texture(foam_image, graph.add_node("TexCoord")["UV"])["Alpha"]
            foam_color = self._add_haze(graph, (*self._illumination.horizontal_irradiance * FOAM_ALBEDO, 1))
            surface = graph.add_emission(graph.add_color_mix(foam_opacity, water_color, foam_color))
        graph.add_node("OutputMaterial", surface)

    def _create_paint_material(self, texture: np.ndarray | None) -> Any:
        material, graph = create_material("paint")
        color = graph.add_node("VertexColor", layer_name=COLOR_ATTRIBUTE)["Color"]
        if texture is not None:
            image = create_image("paint", texture)
            texel = graph.add_image_texture(image, graph.add_node("TexCoord")["UV"], extension="REPEAT")
            color = color * texel["Color"]
        surface = graph.add_node("Group", color, node_tree=self._paint_group)[0]
        if texture is not None and texture[..., 3].min() < 128:
            surface = graph.add_alpha_cutout(texel["Alpha"], surface)
        graph.add_node("OutputMaterial", surface)
        return material

    def _build_paint_graph(self, graph: ShaderGraph) -> None:
        illumination = self._illumination
        color = graph.add_node("NodeGroupInput")[0]
        light_path = graph.add_node("LightPath")
        normal = graph.add_node("NewGeometry")["Normal"]
        transmittance = self._add_haze_transmittance(graph)

        ambient_gradient = tuple(illumination.sun_direction * (0.1, 0.1, 0) + (0, 0, 0.22))
        ambient_weight = graph.add_math("DOT_PRODUCT", normal, ambient_gradient) + _UNOCCLUDED_AMBIENT_WEIGHT
        ambient = ambient_weight * tuple(illumination.ambient_color)
        if illumination.is_sun_below_horizon:  # The part of a color above 1 is a lamp's emission.
            lamp_emission = graph.add_math("MAXIMUM", color - 1, 0) * transmittance
            color = graph.add_math("MINIMUM", color, 1)
        direct = graph.add_node("BsdfDiffuse", color * transmittance)[0]
        direct += graph.add_emission(self._add_haze(graph, color * ambient))

        # Reflections trace no shadows, which are imperceptible there and would add noise to the water.
        sun_cosine = graph.add_math("DOT_PRODUCT", normal, tuple(illumination.sun_direction))
        sunlight = graph.add_math("MAXIMUM", sun_cosine, 0) * tuple(0.8 * illumination.sun_color)
        unshadowed_light = sunlight + tuple(0.8 * illumination.ambient_color)
        sky_color = self._add_sky_reflection(graph, _add_ray_direction(graph))
        object_weight = transmittance * self._sea.reflection_strength
        reflected = graph.add_emission(
            graph.add_color_mix(object_weight, sky_color, color * unshadowed_light)
        )

        # For a diffuse ray, a surface emits the fraction of the ambient light that it does not occlude.
        unoccluded = graph.add_math(
            "MULTIPLY_ADD", light_path["Ray Length"], 0.75 / OCCLUSION_DISTANCE_M, 0.25
        )
        unoccluded.socket.node.use_clamp = True
        traced_ambient = (*illumination.ambient_color * _TRACED_AMBIENT_WEIGHT, 1)
        occluder = graph.add_node("Emission", traced_ambient, unoccluded)[0]

        visible = graph.add_shader_switch(light_path["Is Camera Ray"], direct, reflected)
        if illumination.is_sun_below_horizon:
            visible += graph.add_emission(lamp_emission)
        graph.add_node(
            "NodeGroupOutput", graph.add_shader_switch(light_path["Is Diffuse Ray"], occluder, visible)
        )

    def _add_sky_reflection(self, graph: ShaderGraph, ray: NodeOutput) -> NodeOutput:
        """Add the color of the blurred sky along `ray`, clamped to 1 to exclude the sun's glare."""
        color = graph.add_image_texture(self._sky_reflection_image, self._add_sky_uv(graph, ray))[0]
        return graph.add_math("MINIMUM", color, 1)

    def _add_sky_uv(self, graph: ShaderGraph, ray: NodeOutput) -> NodeOutput:
        """Add the texture coordinates of `ray` in the mapping of `blender_scenes.environment.sky`."""
        tan_half_fov = self._camera.tan_half_fov
        warped = graph.add_node("SeparateXYZ", ray / (graph.add_math("ABSOLUTE", ray) + tan_half_fov))
        u = graph.add_math("MULTIPLY_ADD", warped["X"], (1 + tan_half_fov) / 2, 0.5)
        return graph.add_node("CombineXYZ", u, warped["Z"] * (1 + tan_half_fov))[0]

    def _add_haze_transmittance(self, graph: ShaderGraph) -> NodeOutput:
        ray_length = graph.add_node("LightPath")["Ray Length"]
        return graph.add_math("EXPONENT", ray_length * (-1 / self._illumination.haze_length_m))

    def _add_haze(self, graph: ShaderGraph, color: Any) -> NodeOutput:
        airlight = graph.add_image_texture(self._airlight_image, graph.add_node("TexCoord")["Window"])[0]
        return graph.add_color_mix(self._add_haze_transmittance(graph), airlight, color)


def _add_ray_direction(graph: ShaderGraph) -> NodeOutput:
    return graph.add_node("NewGeometry")["Incoming"] * -1
