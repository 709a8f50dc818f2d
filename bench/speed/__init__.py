"""The asv suite. Everything runs on one thread and is timed in CPU seconds."""

import os

# Set before any numerical library starts its thread pool.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
