from .analysis.fairness import disparities as disparities
from .analysis.results import Results as Results
from .analysis.results import load_results as load_results
from .run.runner import run_study as run_study
