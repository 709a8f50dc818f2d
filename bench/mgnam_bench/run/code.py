"""A digest of the code that a method's trials run, found by following imports through the source.

Comments, docstrings and layout are left out, so editing them reruns nothing.
"""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import mgnam
import mgnam_adapters
import mgnam_bench
from mgnam_adapters.registry import BUILT_IN_METHODS, Recipe
from mgnam_bench.store.provenance import digest

PACKAGES = {p.__name__: Path(p.__path__[0]) for p in (mgnam, mgnam_adapters, mgnam_bench)}
_TRIAL = "mgnam_bench.run.trial"
_REGISTRY = "mgnam_adapters.registry"
_METHODS = "mgnam_adapters.methods"
# The rest of the harness prepares data, splits and settings, which a key holds by their values.
_HARNESS = (
    _TRIAL,
    "mgnam_bench.run.stress",
    "mgnam_bench.store.findings",
    "mgnam_bench.datasets.dataset",
)
_PROOF = "mgnam_bench.store.proving"
_PROOF_STAGE = (_PROOF, "mgnam_bench.store.certificates")
# A fit's scores depend on none of these, although its model may import them to be proved.
_PROVERS = (
    "mgnam.verify.certify",
    "mgnam.verify.own_models",
    *(
        f"mgnam.importers.{name}"
        for name in ("models", "overrides", "catboost", "ebm", "lightgbm", "xgboost")
    ),
)


@dataclass(frozen=True)
class _Source:
    digest: str
    imports: frozenset[str]


def code_digest(recipe: Recipe) -> str:
    own = _read(recipe.source, package="")
    adapter, _, _ = BUILT_IN_METHODS.get(recipe.use, "estimator").partition(":")
    modules = _reached([_TRIAL, f"{_METHODS}.{adapter}", *own.imports], _HARNESS, _PROVERS)
    return digest([BUILT_IN_METHODS.get(recipe.use), own.digest, modules])


@cache
def prover_digest() -> str:
    """Of all the code that puts a fitted model to the proof."""
    return digest(_reached([_PROOF], _PROOF_STAGE, ()))


def _reached(
    waiting: list[str], harness: Collection[str], left_out: Collection[str]
) -> dict[str, str]:
    """The digest of each module that these import, and so on. Of the harness, only those named."""
    reached: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        is_preparation = name.startswith("mgnam_bench") and name not in harness
        if name in reached or name in left_out or is_preparation or not (source := _module(name)):
            continue
        reached[name] = source.digest
        waiting.append(name.rpartition(".")[0])
        # The registry can make any method, and makes only this one.
        waiting += (i for i in source.imports if not (name == _REGISTRY and _METHODS in i))
    return reached


@cache
def _module(name: str) -> _Source | None:
    if not (file := _file(name)):
        return None
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    return _read(file.read_text(encoding="utf-8"), package)


def _file(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package not in PACKAGES or not all(map(str.isidentifier, parts)):
        return None
    path = PACKAGES[package].joinpath(*parts)
    return next(filter(Path.is_file, [path / "__init__.py", path.with_suffix(".py")]), None)


def _read(text: str, package: str) -> _Source:
    tree, imports = ast.parse(text), set[str]()
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = filter(_affects_a_trial, body)
        imports.update(_imported(node, package))
    return _Source(digest(ast.dump(tree)), frozenset(imports))


def _affects_a_trial(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING"), orelse=[]):
            return False
        case ast.Assign([ast.Name("BUILT_IN_METHODS")]):  # the digest has the method's own entry
            return False
    return True


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    """What may be modules. Those that are not ours, or no modules at all, are dropped later."""
    match node:
        case ast.Import(names):
            for alias in names:
                yield alias.name
                yield from _lazy_names(alias.name).values() if alias.asname else ()
        case ast.Attribute(ast.Name(name), attribute) if name in PACKAGES:
            yield _lazy_names(name).get(attribute, f"{name}.{attribute}")
        case ast.ImportFrom(module, names, level) if package or not level:
            origin = resolve_name("." * level + (module or ""), package)
            yield origin
            lazy = _lazy_names(origin)
            for alias in names:
                yield lazy.get(alias.name, f"{origin}.{alias.name}")
                yield from lazy.values() if alias.name == "*" else ()
        case ast.Constant(str(text)) if "." in text and len(text) < 200:  # for `import_module`
            yield text.partition(":")[0]


@cache
def _lazy_names(package: str) -> dict[str, str]:
    """The module of each name that a package imports on first use, as its stub lists them."""
    file = _file(package)
    if not file or not (stub := file.with_suffix(".pyi")).is_file():
        return {}
    return {
        alias.asname or alias.name: resolve_name(
            "." * line.level + (line.module or alias.name), package
        )
        for line in ast.parse(stub.read_text(encoding="utf-8")).body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }
