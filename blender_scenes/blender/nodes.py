"""A builder for shader node graphs, with arithmetic operators on node outputs."""

from dataclasses import dataclass
from typing import Any

import bpy


@dataclass(frozen=True)
class NodeOutput:
    """A node's output socket. Arithmetic adds nodes; a vector or color operand gives a vector result."""

    graph: "ShaderGraph"
    socket: Any

    def __add__(self, other: Any) -> "NodeOutput":
        if self.socket.type == "SHADER":
            return self.graph.add_node("AddShader", self, other)[0]
        return self.graph.add_math("ADD", self, other)

    def __sub__(self, other: Any) -> "NodeOutput":
        return self.graph.add_math("SUBTRACT", self, other)

    def __rsub__(self, other: Any) -> "NodeOutput":
        return self.graph.add_math("SUBTRACT", other, self)

    def __mul__(self, other: Any) -> "NodeOutput":
        return self.graph.add_math("MULTIPLY", self, other)

    def __truediv__(self, other: Any) -> "NodeOutput":
        return self.graph.add_math("DIVIDE", self, other)


@dataclass(frozen=True)
class GraphNode:
    """A node in a `ShaderGraph`. Indexing by name or position returns one of its outputs."""

    graph: "ShaderGraph"
    node: Any

    def __getitem__(self, output: str | int) -> NodeOutput:
        return NodeOutput(self.graph, self.node.outputs[output])


class ShaderGraph:
    """A builder that clears a Blender node tree and then adds nodes to it."""

    def __init__(self, tree: Any) -> None:
        self.tree = tree
        tree.nodes.clear()

    def add_node(self, node_type: str, *inputs: Any, **settings: Any) -> GraphNode:
        """Add a node, and link or assign its inputs.

        Args:
            node_type: Blender's type name, without the prefix "ShaderNode".
            inputs: Node outputs or constants for the input sockets, in order.
            settings: Input sockets by their capitalized names, and node properties in lower case.
        """
        node = self.tree.nodes.new(node_type if node_type.startswith("Node") else f"ShaderNode{node_type}")
        for name, value in settings.items():
            if name.islower():
                setattr(node, name, value)
        named_inputs = [(name, value) for name, value in settings.items() if not name.islower()]
        for key, value in [*enumerate(inputs), *named_inputs]:
            socket = node.inputs[key]
            if isinstance(value, NodeOutput):
                self.tree.links.new(value.socket, socket)
            elif socket.type == "VECTOR" and isinstance(value, float | int):
                socket.default_value = (value,) * 3
            else:
                socket.default_value = value
        return GraphNode(self, node)

    def add_math(self, operation: str, *inputs: Any) -> NodeOutput:
        """Add a Math node, or a Vector Math node if any input is a vector or a color."""
        if not any(_is_vector(value) for value in inputs):
            return self.add_node("Math", *inputs, operation=operation)[0]
        node = self.add_node("VectorMath", *inputs, operation=operation)
        return node["Value" if operation in ("DOT_PRODUCT", "LENGTH") else "Vector"]

    def add_image_texture(self, image: Any, uv: NodeOutput, **settings: Any) -> GraphNode:
        """Add a node that samples `image` at `uv`. By default, coordinates are clamped to the edge."""
        return self.add_node("TexImage", uv, image=image, **{"extension": "EXTEND", **settings})

    def add_emission(self, color: NodeOutput) -> NodeOutput:
        """Add a shader that emits `color`."""
        return self.add_node("Emission", color)[0]

    def add_shader_switch(
        self, condition: NodeOutput, if_true: NodeOutput, if_false: NodeOutput
    ) -> NodeOutput:
        """Add a choice of two shaders. Cycles skips the unused branch if `condition` is exactly 0 or 1."""
        return self.add_node("MixShader", condition, if_false, if_true)[0]

    def add_alpha_cutout(self, alpha: NodeOutput, shader: NodeOutput) -> NodeOutput:
        """Add a shader that is `shader` where `alpha` exceeds 0.5, and transparent elsewhere."""
        is_opaque = self.add_math("GREATER_THAN", alpha, 0.5)
        return self.add_shader_switch(is_opaque, shader, self.add_node("BsdfTransparent")[0])

    def add_color_mix(self, fraction: NodeOutput, start: Any, end: Any) -> NodeOutput:
        """Add a linear interpolation from the color `start` to the color `end`."""
        return self.add_node("MixRGB", fraction, start, end)[0]


def create_material(name: str) -> tuple[Any, ShaderGraph]:
    """Create a Blender material, and return it with a builder for its empty node tree."""
    material = bpy.data.materials.new(name)
    material.cycles.emission_sampling = "NONE"  # Emission models haze and fill light, not light sources.
    material.cycles.use_bump_map_correction = False
    return material, ShaderGraph(material.node_tree)


def _is_vector(value: Any) -> bool:
    if isinstance(value, NodeOutput):
        return value.socket.type in ("VECTOR", "RGBA")
    return isinstance(value, tuple)
