import pytest

from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.study.spec import DatasetSpec


@pytest.fixture
def load(tmp_path):
    """Saves text, bytes or a frame as a file, and loads it with the settings given."""

    def save_and_load(content, name="table.csv", **settings):
        file = tmp_path / name
        if isinstance(content, str | bytes):
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        elif content is not None:
            content.to_csv(file, index=False)
        spec = DatasetSpec.model_validate({"path": name, "target": "y"} | settings)
        return load_dataset("table", spec, tmp_path)

    return save_and_load
