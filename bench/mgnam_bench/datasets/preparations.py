"""What the built-in datasets need beyond a choice of columns. Each is named by a declaration."""

import numpy as np
import pandas as pd

from mgnam.folds import connected

_HMDA_GROUPS = {
    "race": {
        "white": "white",
        "black": "black",
        "asian": "asian",
        "amind": "american indian",
        "hipac": "pacific islander",
    },
    "sex": {"male": "male", "female": "female"},
}
# The most by which two loans differ that are near copies.
_HMEQ_TWINS = {"LOAN": 4000, "MORTDUE": 8000, "VALUE": 9000, "CLAGE": 25, "CLNO": 2, "YOJ": 3}
_PLACE_HUNDREDTHS = 5  # of a degree
_DEATH_OR_HOSPICE = (11, 13, 14, 19, 20, 21)


def adult(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(income=table["income"].str.strip(" ."))


def ames(table: pd.DataFrame) -> pd.DataFrame:
    return _with_log(table.drop(columns="rownames"), "Sale_Price")


def baseball(table: pd.DataFrame) -> pd.DataFrame:
    table = table.query("yearID >= 1920 and G >= 140")
    singles = table["H"] - table[["X2B", "X3B", "HR"]].sum(axis=1)
    return table.drop(columns="H").assign(singles=singles)


def blog(table: pd.DataFrame) -> pd.DataFrame:
    return _with_log(table, "comments_next_day", offset=1)


def california(table: pd.DataFrame) -> pd.DataFrame:
    hundredths = (100 * table[["longitude", "latitude"]]).round()
    place = _numbered(hundredths // _PLACE_HUNDREDTHS)
    return _with_log(table.assign(place=place), "median_house_value")


def compas(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "age": table["age"],
            "juvenile_felonies": table["juv_fel_count"].clip(upper=3),
            "juvenile_misdemeanors": table["juv_misd_count"].clip(upper=3),
            "priors": table["priors_count"],
            "charge_is_felony": (table["c_charge_degree"] == "F").astype(float),
            "charge_code": pd.factorize(table["c_charge_desc"].str.lower(), sort=True)[0],
            **table[["race", "sex", "two_year_recid"]],
        }
    )


def concrete(table: pd.DataFrame) -> pd.DataFrame:
    # The file gives some mixes twice, once to a decimal and once in whole kilograms.
    ingredients = table.drop(columns=["age", "compressive_strength"])
    return table.assign(mix=_linked(ingredients.to_numpy() / 1.001))


def diabetes() -> pd.DataFrame:
    from sklearn.datasets import load_diabetes

    table = load_diabetes(as_frame=True, scaled=False).frame
    return table.rename(columns={"target": "progression"})


def doctor_visits(table: pd.DataFrame) -> pd.DataFrame:
    conditions = (table[["lchronic", "nchronic"]] == "yes").astype(float)
    return table.drop(columns="rownames").assign(**conditions)


def french_motor(table: pd.DataFrame) -> pd.DataFrame:
    begins = pd.to_datetime(table["RecordBeg"], unit="D").dt.strftime("%Y-%m-%d")
    return table.assign(RecordBeg=begins)


def gmsc(table: pd.DataFrame) -> pd.DataFrame:
    table = table.dropna()
    return table.assign(**table[["late_30", "late_60", "late_90"]].clip(upper=4))


def heloc(table: pd.DataFrame) -> pd.DataFrame:
    sixty, ninety = table["NumTrades60Ever2DerogPubRec"], table["NumTrades90Ever2DerogPubRec"]
    between = (sixty - ninety).where(sixty >= 0, sixty)  # a code stays what it is
    return table.drop(columns=sixty.name).assign(NumTrades60To89Ever=between)


def hmda(table: pd.DataFrame) -> pd.DataFrame:
    for column, groups in _HMDA_GROUPS.items():
        flags = table[list(groups)] == 1
        table = table.drop(columns=list(groups))
        table[column] = flags.idxmax(axis=1).map(groups).where(flags.any(axis=1))
    return table


def hmeq(table: pd.DataFrame) -> pd.DataFrame:
    # Rows that differ in their kind, or in what they lack, lie too far apart to be linked.
    amounts = (table[list(_HMEQ_TWINS)] / pd.Series(_HMEQ_TWINS) / 1.000001).fillna(-2)
    kind = 2 * _numbered(table[["JOB", "REASON"]])
    return table.assign(twins=_linked(np.column_stack([amounts, kind])))


def lending_club(table: pd.DataFrame) -> pd.DataFrame:
    year_before = table["open_il_24m"] - table["open_il_12m"]
    return table.drop(columns=["rownames", "open_il_24m"]).assign(open_il_13_to_24m=year_before)


def readmission(table: pd.DataFrame) -> pd.DataFrame:
    table = table[~table["discharge_disposition_id"].isin(_DEATH_OR_HOSPICE)]
    table = table.sort_values("encounter_id").drop_duplicates("patient_nbr")
    return table.drop(columns=["encounter_id", "patient_nbr"]).assign(
        diag_1=table["diag_1"].str[:3].str.rstrip("."),
        readmitted=(table["readmitted"] == "<30").astype(float),
    )


def seismic(table: pd.DataFrame) -> pd.DataFrame:
    table = table.drop(columns=["nbumps", "nbumps6", "nbumps7", "nbumps89"])
    return table.assign(shift_number=np.arange(1, len(table) + 1))


def _numbered(columns: pd.DataFrame) -> np.ndarray:
    return columns.groupby(list(columns), dropna=False).ngroup().to_numpy()


def _linked(points: np.ndarray) -> np.ndarray:
    """Numbers the sets of points that are chained by steps of at most 1 in every column."""
    from scipy.spatial import KDTree

    links = KDTree(points).query_pairs(1, p=np.inf, output_type="ndarray")
    return connected(len(points), *links.T)


def _with_log(table: pd.DataFrame, name: str, offset: float = 0) -> pd.DataFrame:
    # Rounded, because the last bit of a logarithm differs between machines.
    logarithm = np.log(table[name] + offset).round(9)
    return table.drop(columns=name).assign(**{f"log_{name}": logarithm})
