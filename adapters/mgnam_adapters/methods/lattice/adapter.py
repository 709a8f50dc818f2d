"""TensorFlow Lattice: its premade model, with pairs enforced in raw units, as stock, or not."""

import importlib
from pathlib import Path
from typing import ClassVar

from mgnam.parameters import number, positive, whole
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Library, Model, Training
from mgnam_adapters.methods.lattice.ensemble import EnsembleModel
from mgnam_adapters.methods.lattice.layout import MAX_RANK, Dominance, plan_layout
from mgnam_adapters.shared.descent import DescentAdapter

LIBRARIES = (
    Library("tensorflow-lattice", "tensorflow_lattice", "lattice"),
    Library("tensorflow", "tensorflow", "lattice"),
    Library("tf-keras", "tf_keras", "lattice"),
)


class MonotoneLattice(DescentAdapter):
    """Calibrated lattices that are monotone in each feature, and ignore pairs."""

    dominance: ClassVar[Dominance] = "none"
    libraries = LIBRARIES
    claims = Claims(individual=Enforcement.PROJECTION)
    transparency = "structured"
    defaults = {
        "keypoints": 20,
        "lattice_rank": 4,
        "rounds": 2,
        "smoothing": 100.0,
        "learning_rate": 0.2,
        "calibrator_rate": 0.01,
        "batch_size": 1024,
        "epochs": 25,
        "steps": 300,
    }
    known = {
        "keypoints": whole(2),
        "lattice_rank": whole(1, MAX_RANK),
        "rounds": whole(1),
        "smoothing": number(0),
        "calibrator_rate": positive(),
    }
    search_space = {
        "keypoints": (10, 20, 40),
        "lattice_rank": (2, 4, 6),
        "smoothing": (1.0, 10.0, 100.0, 1000.0),
        "learning_rate": (0.05, 0.1, 0.2, 0.4),
        "calibrator_rate": (0.005, 0.01, 0.02),
        "steps": (300, 600),
    }

    def warm_up(self) -> None:
        # This import quietens TensorFlow first, as the plain one would not.
        importlib.import_module("mgnam_adapters.methods.lattice.model")

    def fit(self, training: Training) -> Model:
        # A refusal comes before TensorFlow's slow import.
        layout = plan_layout(training, self.dominance, self.params)

        from mgnam_adapters.methods.lattice.model import LatticeModel

        return LatticeModel.fit(layout, training, self.params)

    def load(self, folder: Path) -> Model:
        from mgnam_adapters.methods.lattice.model import LatticeModel

        return LatticeModel.load(folder)


class CalibratedLattice(MonotoneLattice):
    """The stock model, whose dominance compares calibrated values and not raw ones."""

    dominance = "calibrated"
    claims = Claims(
        individual=Enforcement.PROJECTION,
        weak=Enforcement.AFTER_CALIBRATION,
        strong=Enforcement.AFTER_CALIBRATION,
    )


class DominanceLattice(MonotoneLattice):
    """Each group enters a lattice of its own, uncalibrated, so that dominance is in raw units."""

    dominance = "raw"
    claims = Claims(
        individual=Enforcement.PROJECTION,
        weak=Enforcement.STRENGTHENED,
        strong=Enforcement.APPROXIMATE,
    )
    defaults = {
        **MonotoneLattice.defaults,
        "vertices": 8,
        "projections": 1,
    }
    known = {
        **MonotoneLattice.known,
        "vertices": whole(2),
        "projections": whole(1),
    }


class LatticeEnsemble(DescentAdapter):
    """Many small lattices over random features, which share a few calibrators for each."""

    libraries = LIBRARIES
    claims = Claims(individual=Enforcement.PROJECTION)
    defaults = {
        "lattices": 48,
        "lattice_rank": 3,
        "calibrators": 2,
        "keypoints": 20,
        "smoothing": 10.0,
        "torsion": 0.01,
        "shrinkage": 10.0,
        "learning_rate": 0.3,
        "calibrator_rate": 0.02,
        "batch_size": 512,
        "epochs": 150,
        "steps": 800,
    }
    known = {
        "lattices": whole(2),
        "lattice_rank": whole(1, MAX_RANK),
        "calibrators": whole(1),
        "keypoints": whole(3),
        "smoothing": number(0),
        "torsion": number(0),
        "shrinkage": number(0),
        "calibrator_rate": positive(),
    }
    search_space = {
        "lattices": (16, 48, 128),
        "lattice_rank": (2, 3, 4),
        "smoothing": (0.1, 1.0, 10.0, 100.0),
        "torsion": (0.001, 0.01, 0.1),
        "learning_rate": (0.1, 0.3),
        "steps": (800, 2400),
    }

    def warm_up(self) -> None:
        importlib.import_module("mgnam_adapters.methods.lattice.ensemble_training")

    def fit(self, training: Training) -> Model:
        from mgnam_adapters.methods.lattice.ensemble_training import fit_ensemble

        return fit_ensemble(training, self.params)

    def load(self, folder: Path) -> Model:
        return EnsembleModel.load(folder)
