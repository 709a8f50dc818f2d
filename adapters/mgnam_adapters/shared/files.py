"""The files of a saved model."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load_file, save_file

Description = TypeVar("Description", bound=BaseModel)


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_arrays(stem: Path, description: BaseModel, arrays: Mapping[str, np.ndarray]) -> None:
    """A model's weights in STEM.safetensors, and all else about it in STEM.json."""
    stem.with_suffix(".json").write_bytes(description.model_dump_json().encode())
    save_file(dict(arrays), stem.with_suffix(".safetensors"))


def read_arrays(stem: Path, kind: type[Description]) -> tuple[Description, dict[str, np.ndarray]]:
    description = kind.model_validate_json(stem.with_suffix(".json").read_bytes())
    return description, load_file(stem.with_suffix(".safetensors"))
