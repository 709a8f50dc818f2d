"""Publish finished result folders, and rewrite the pages' tables from them.

python -m publish results/arena results/paper    # these, as they stand
python -m publish                                # run every published study first
"""

import argparse
import logging
import sys
from pathlib import Path

from mgnam import InputError
from mgnam_bench import run_study
from publish.folders import FIGURES, publish
from publish.pages import PAGES, PUBLISHED, ROOT, refreshed

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path)
    folders = parser.parse_args().folders
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mgnam_bench").setLevel(logging.INFO)
    try:
        for folder in folders or (
            run_study(s, ROOT / "results" / s, strict=True).path for s in FIGURES
        ):
            print(f"Published {publish(folder, PUBLISHED)}.")
    except InputError as error:
        sys.exit(f"Error: {error}")
    for page in PAGES:
        page.write_text(refreshed(page), encoding="utf-8")
