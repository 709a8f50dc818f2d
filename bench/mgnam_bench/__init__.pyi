from .analysis.disparities import disparities as disparities
from .analysis.leaderboard import leaderboard as leaderboard
from .analysis.results import Results as Results
from .analysis.results import load_results as load_results
from .deploy.fit import fit_model as fit_model
from .deploy.folder import load_model as load_model
from .run.runner import run_study as run_study
