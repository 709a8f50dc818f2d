from .model_folder.fit import fit_model as fit_model
from .model_folder.folder import load_model as load_model
from .model_folder.notebook import save_model as save_model
from .run.runner import run_study as run_study
from .statistics.disparities import disparities as disparities
from .statistics.leaderboard import leaderboard as leaderboard
from .statistics.results import Results as Results
from .statistics.results import load_results as load_results
