"""A model folder: a manifest, and the method's own files."""

import json
from collections.abc import Iterable
from pathlib import Path

from mgnam.errors import InputError
from mgnam.files import existing_parent, replacing_folder
from mgnam_adapters.contract import Adapter, missing_library
from mgnam_adapters.registry import BUILT_IN_METHODS, Recipe
from mgnam_bench.model_folder.manifest import FORMAT, Manifest
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.model_folder.stored_proofs import with_sound_proof
from mgnam_bench.model_folder.trust import is_remembered, remember
from mgnam_bench.store.files import sha256

MANIFEST_FILE = "manifest.json"
SOURCE_FILE = "method.py"
FITTED_FOLDER = "fitted"
OWN_NAMES = (FITTED_FOLDER, SOURCE_FILE, MANIFEST_FILE)


def load_model(folder: str | Path, *, trust: bool = False) -> SavedModel:
    """Read what `mgnam fit` wrote.

    A built-in method's folder holds only data. Any other method's can run code as it loads, so
    it needs `trust`, unless this user fitted it and it is unchanged.

    Parameters
    ----------
    folder
        The model folder.
    trust
        Whether to run the code in the folder of a method that is not built in.
    """
    folder = Path(folder)
    manifest = _read_manifest(folder)
    found = _digests(folder)
    if not (manifest.use in BUILT_IN_METHODS or trust or is_remembered(found)):
        raise InputError(
            f"{folder} holds the method {manifest.use!r}, which is not built in: loading it runs "
            "code from the folder. It was fitted elsewhere or has changed, so pass --trust if you "
            "trust whoever wrote it."
        )
    for name in (name for name, digest in manifest.files.items() if found.get(name) != digest):
        raise InputError(f"{folder / name} is missing or damaged. Copy or fit the model again.")
    source = (folder / SOURCE_FILE).read_bytes().decode() if SOURCE_FILE in found else ""
    adapter = Recipe(manifest.use, manifest.params, source).create()
    require_libraries(adapter, manifest.method)
    model = adapter.load(folder / FITTED_FOLDER)
    return SavedModel(with_sound_proof(manifest, model), model, model_files(folder))


def model_files(folder: Path) -> tuple[Path, ...]:
    return tuple(folder.absolute() / name for name in OWN_NAMES)


def require_libraries(adapter: Adapter, method: str) -> None:
    if library := missing_library(adapter):
        raise InputError(f"{method!r} needs {library.distribution}: {library.install_command}")


def require_replaceable(folder: Path, inputs: Iterable[Path] = (), *, force: bool = False) -> None:
    """The rule of `Output`, for a model. With `force` it joins other files, which stay."""
    existing_parent(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new folder with --out.")
    for source in inputs:
        if any(source.resolve().is_relative_to(own.resolve()) for own in model_files(folder)):
            raise InputError(f"{folder} would replace the input {source}. Name another with --out.")
    if force:
        return
    is_model = (folder / MANIFEST_FILE).is_file()
    ours = {MANIFEST_FILE, *_read_manifest(folder).files} if is_model else set()
    for file in (file for file in folder.rglob("*") if not file.is_dir()):
        if (name := file.relative_to(folder).as_posix()) not in ours:
            raise InputError(
                f"{folder} holds {name!r}, which is not part of a model. "
                "Name a new folder with --out, or pass --force."
            )


def write_model(folder: Path, saved: SavedModel, source: str) -> SavedModel:
    """Write aside and then rename, so that a failure leaves an earlier model as it was."""
    with replacing_folder(folder, OWN_NAMES) as new:
        (new / FITTED_FOLDER).mkdir()
        saved.model.save(new / FITTED_FOLDER)
        if source:
            (new / SOURCE_FILE).write_bytes(source.encode())
        manifest = saved.manifest.model_copy(update={"files": _digests(new)})
        (new / MANIFEST_FILE).write_bytes(f"{manifest.model_dump_json(indent=1)}\n".encode())
        if manifest.use not in BUILT_IN_METHODS:
            remember(_digests(new))
    return SavedModel(manifest, saved.model, model_files(folder))


def _read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST_FILE
    if not file.is_file():
        problem = f"it has no {MANIFEST_FILE}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a model folder from `mgnam fit`: {problem}.")
    try:
        stored = json.loads(file.read_bytes())
        if (version := stored["format"]) <= FORMAT:
            return Manifest.model_validate(stored)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is damaged, or is not from `mgnam fit`.") from None
    raise InputError(
        f"{file} has format {version}, and this release reads up to {FORMAT}. Upgrade mgnam."
    )


def _digests(folder: Path) -> dict[str, str]:
    """Of the model's own files, whatever else has been put beside them."""
    files = [
        *sorted((folder / FITTED_FOLDER).rglob("*")),
        folder / SOURCE_FILE,
        folder / MANIFEST_FILE,
    ]
    return {f.relative_to(folder).as_posix(): sha256(f.read_bytes()) for f in files if f.is_file()}
