"""A formula as an ONNX graph, in float64 throughout."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper

from mgnam.export import formula as f
from mgnam.export.spellings import EXOTIC, INVISIBLE, SPACE, level_patterns

ML = "ai.onnx.ml"
OPSETS = {"": 21, ML: 5}  # the first whose trees add up in float64
IR_VERSION = 10
AT_MOST, MEMBER = 0, 6  # modes of a tree's node
# What a missing value becomes when a column of Python objects is fed as text.
MISSING_OBJECTS = ("nan", "None", "<NA>")
LEVELS_IN_A_PATTERN = 256  # a runtime limits the size of one


def to_onnx(formula: f.Formula, about: Mapping[str, str] | None = None) -> bytes:
    """Each feature is an input of shape (rows, 1), and so is each output. `about` is metadata.

    A graph cannot raise an error, so it gives NaN for a row that the model refuses.
    """
    features = [node.feature for node in formula.inputs]
    graph = _Graph(features)
    for node in f.ordered(formula.outputs.values()):
        graph.names[node] = graph.compute(node)
    for name, node in formula.outputs.items():
        result = graph.names[node]
        for is_refused in graph.refusals:
            result = graph.add("Where", is_refused, np.nan, result)
        # Expanding gives even a constant one value for each row.
        ends = [result, graph.add("Shape", features[0])]
        graph.nodes.append(helper.make_node("Expand", ends, [name]))
    outputs = list(map(_column, formula.outputs))
    inputs = [_column(x.feature, is_text=isinstance(x, f.Category)) for x in formula.inputs]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "mgnam", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="mgnam",
    )
    helper.set_model_props(model, dict(about or {}))
    checker.check_model(model)
    return model.SerializeToString()


class _Graph:
    def __init__(self, features: list[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.names: dict[f.Node, str] = {}
        self.refusals: list[str] = []  # tensors that are true in refused rows
        self._prefix = "v"
        while any(name.startswith(self._prefix) for name in features):
            self._prefix += "_"

    def add(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """An operand is a tensor's name, or a constant: float64, unless it is an array."""
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        self.nodes.append(helper.make_node(operator, names, [name := self._name()], **attributes))
        return name

    def compute(self, node: f.Node) -> str:
        match node:
            case f.Number():
                return self._number(node)
            case f.Grid(values):
                return self._constant(values)
            case f.Category():
                return self._positions(node)
            case f.Sum(terms, constant):
                parts = [
                    self.names[x] if weight == 1 else self.add("Mul", self.names[x], weight)
                    for weight, x in terms
                ]
                return self.add("Sum", *parts, constant)
            case f.Forest():
                rows = self.add("Concat", *(self.names[x] for x in node.operands), axis=1)
                return self.add("TreeEnsemble", rows, domain=ML, n_targets=1, **_trees(node))
        assert isinstance(node, f.Unary)
        return self._unary(node, self.names[node.x])

    def _unary(self, node: f.Unary, x: str) -> str:  # noqa: C901, one case for each operation
        add = self.add
        match node:
            case f.Switch(_, missing, cases, otherwise):
                rest = x if otherwise is None else self.names[otherwise]
                for case, result in cases.items():
                    rest = add("Where", add("Equal", x, case), result, rest)
                return add("Where", add("IsNaN", x), missing, rest)
            case f.Clip(_, low, high):
                return add("Clip", x, low, high)
            case f.Term():
                return x
            case f.Guard(_, signs):
                self.refusals.append(add("Greater", add("Min", *map(self.names.get, signs)), 0))
                return x
            case f.Pick(_, grid, shift):
                position = add("Cast", add("Add", x, shift), to=TensorProto.INT64)
                return add("Gather", self.names[grid], position)
            case f.Blend(_, low, high):
                lower = add("Mul", add("Sub", 1, x), self.names[low])
                return add("Add", lower, add("Mul", x, self.names[high]))
            case f.Call(_, "abs" | "floor" as function):
                return add(function.title(), x)
            case f.Call(_, function):
                x = add("Clip", x, -node.reach, node.reach)
                if function == "exp":
                    return add("Exp", x)
                # A runtime's own Sigmoid may lose the digits of a small probability.
                return add("Div", 1, add("Add", 1, add("Exp", add("Neg", x))))
            case f.Round(_, decimals):
                there, back = ("Mul", "Div") if decimals >= 0 else ("Div", "Mul")
                power = float(10 ** abs(decimals))
                return add(back, add("Round", add(there, x, power)), power)
            case f.BrokenLine(_, knots):
                piece = self._cell(x, knots)
                start, value, slope = (add("Gather", v, piece) for v in np.transpose(node.pieces))
                return add("Add", value, add("Mul", slope, add("Sub", x, start)))
            case f.Cell(_, edges, only_below):
                return add("Cast", self._cell(x, edges, only_below), to=TensorProto.DOUBLE)
        assert isinstance(node, f.Lookup)
        return add("Gather", node.values, add("Cast", x, to=TensorProto.INT64))

    def _cell(self, x: str, edges: tuple[float, ...], only_below: bool = False) -> str:
        # A NaN at the end is never reached, and keeps the list from being empty.
        reached = self.add("Greater" if only_below else "GreaterOrEqual", x, (*edges, np.nan))
        return self.add("ReduceSum", self.add("Cast", reached, to=TensorProto.INT32), np.array([1]))

    def _number(self, node: f.Number) -> str:
        x = node.feature
        for code in node.missing_codes:
            x = self.add("Where", self.add("Equal", x, code), np.nan, x)
        self.refusals.append(is_huge := self.add("Greater", self.add("Abs", x), node.largest))
        return self.add("Where", is_huge, 0, x)

    def _positions(self, node: f.Category) -> str:
        """Likely spellings are listed. Any other text is matched by regular expressions."""
        add = self.add
        texts = dict.fromkeys(MISSING_OBJECTS, node.missing)
        texts |= {text: node.value(position) for text, position in node.known.texts.items()}
        listed = add(
            "LabelEncoder",
            node.feature,
            domain=ML,
            keys_strings=list(texts),
            values_int64s=list(texts.values()),
            default_int64=-1,
        )
        # A match says only yes or no, so each expression finds one bit of 1 + the position.
        patterns = {
            1 + node.value(position): "|".join(own)
            for position, own in level_patterns(node.known).items()
        }
        numbers, parts = sorted(patterns), []
        for start in range(0, len(numbers), LEVELS_IN_A_PATTERN):
            block = numbers[start : start + LEVELS_IN_A_PATTERN]
            for bit in (1 << power for power in range(block[-1].bit_length())):
                if either := [patterns[number] for number in block if number & bit]:
                    pattern = f"(?i){SPACE}*(?:{'|'.join(either)}){SPACE}*"
                    parts.append(add("Where", self._matches(node, pattern), bit, 0))
        listed = add("Cast", listed, to=TensorProto.DOUBLE)
        found = add("Where", add("Less", listed, 0), add("Sum", *parts, -1), listed)
        is_unseen = add("Less", found, 0)
        is_exotic = self._matches(node, f"(?s).*[{EXOTIC}{INVISIBLE}].*")
        self.refusals.append(add("And", is_unseen, is_exotic))
        return add("Where", is_unseen, node.unseen, found)

    def _matches(self, node: f.Category, pattern: str) -> str:
        return self.add("RegexFullMatch", node.feature, pattern=pattern)

    def _constant(self, value: Any) -> str:
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float64)
        self.constants.append(numpy_helper.from_array(array, name := self._name()))
        return name

    def _name(self) -> str:
        return f"{self._prefix}{len(self.nodes) + len(self.constants)}"


def _column(name: str, *, is_text: bool = False) -> Any:
    kind = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["rows", 1])


def _trees(forest: f.Forest) -> dict[str, Any]:
    """The attributes of a TreeEnsemble, which lists branches and leaves apart."""
    places = {operand: at for at, operand in enumerate(forest.operands)}
    numbers = {branch: at for at, branch in enumerate(forest.branches)}
    lists: dict[str, list[Any]] = defaultdict(list)
    for branch in numbers:
        lists["nodes_featureids"].append(places[branch.x])
        lists["nodes_missing_value_tracks_true"].append(int(branch.missing_left))
        is_set = isinstance(branch.test, frozenset)
        lists["nodes_modes"].append(MEMBER if is_set else AT_MOST)
        lists["nodes_splits"].append(0.0 if is_set else branch.test)
        if isinstance(branch.test, frozenset):
            lists["membership_values"] += [*sorted(branch.test), np.nan]
        inner = [numbers[own] for own in (branch.left, branch.right) if isinstance(own, f.Branch)]
        for way, side in (("true", branch.left), ("false", branch.right)):
            lists[f"nodes_{way}leafs"].append(int(not isinstance(side, f.Branch)))
            if isinstance(side, f.Branch):
                lists[f"nodes_{way}nodeids"].append(numbers[side])
            else:
                # onnxruntime 1.23 drops a tree whose root has a leaf and a branch of one number.
                if len(lists["leaf_weights"]) in inner:
                    lists["leaf_weights"].append(0.0)
                lists[f"nodes_{way}nodeids"].append(len(lists["leaf_weights"]))
                lists["leaf_weights"].append(side)
    attributes: dict[str, Any] = dict(lists)
    attributes["tree_roots"] = [numbers[tree] for tree in forest.trees]
    attributes["leaf_targetids"] = [0] * len(lists["leaf_weights"])
    for name in lists.keys() & {"nodes_modes", "nodes_splits", "membership_values", "leaf_weights"}:
        kind = np.uint8 if name == "nodes_modes" else np.float64
        attributes[name] = numpy_helper.from_array(np.array(lists[name], kind))
    return attributes
