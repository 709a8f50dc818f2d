"""matplotlib's SVG at under half its size, so that a page can hold hundreds of figures."""

import re
from xml.etree import ElementTree

_SVG = "http://www.w3.org/2000/svg"
_GEOMETRY = ("d", "x", "y")
_HUNDREDTHS = re.compile(r"-?\d+\.\d\d+")
_SPACES = re.compile(r"\s*([A-Za-z])\s*")

ElementTree.register_namespace("", _SVG)
ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")


def compact(svg: bytes) -> bytes:
    """Points to a tenth of a point, each style stated once, and no group that does nothing."""
    root = ElementTree.fromstring(svg)
    classes: dict[str, str] = {}
    _simplify(root, classes)
    rules = "".join(f".{name}{{{style}}}" for style, name in classes.items())
    ElementTree.SubElement(root, f"{{{_SVG}}}style").text = rules
    return ElementTree.tostring(root, encoding="utf-8")


def _simplify(element: ElementTree.Element, classes: dict[str, str]) -> None:
    attributes = element.attrib
    if attributes.get("transform", "").startswith(("rotate(-0 ", "rotate(0 ")):
        del attributes["transform"]
    for name in filter(attributes.__contains__, _GEOMETRY):
        attributes[name] = _HUNDREDTHS.sub(lambda n: f"{float(n[0]):.1f}", attributes[name])
    if "d" in attributes:
        attributes["d"] = _SPACES.sub(r"\1", attributes["d"])
    if style := attributes.pop("style", ""):
        attributes["class"] = classes.setdefault(style, f"s{len(classes)}")
    children: list[ElementTree.Element] = []
    for child in element:
        _simplify(child, classes)
        child.tail = None
        if child.tag == f"{{{_SVG}}}g" and child.attrib.keys() <= {"id"}:
            children += child
        elif child.tag != f"{{{_SVG}}}metadata":
            children.append(child)
    if len(element):
        element.text = None
    element[:] = children
