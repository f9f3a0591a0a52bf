"""`fit`: how fast a fleet's bridges wear, how sure that is, and how well it foretold a later year."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.core.files import replacing
from bowstring.core.validation import validated
from bowstring.fleet.default_model import default_values
from bowstring.fleet.inspections import read_inspections
from bowstring.fleet.model_file import MAX_CLASSES, ModelFile, complete_model, scale_entries
from bowstring.fleet.options import FitOptions
from bowstring.fleet.rates import Rates, confidence_intervals, fit_rates, transition_matrices
from bowstring.fleet.scales import Scale
from bowstring.fleet.tables import Source

HELD_OUT_SHARE = 0.25


@dataclass(frozen=True)
class Fit:
    model: ModelFile
    """The fitted wear with default costs. `plan` takes this, or the file that `save` writes."""
    findings: dict[str, Any]
    """What `bowstring fleet fit --json` prints."""

    @property
    def states(self) -> list[str]:
        return self.model.states

    @property
    def annual_matrix(self) -> np.ndarray:
        return self.model.matrix()

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        path = Path(path) / "model.yaml" if Path(path).is_dir() else Path(path)
        if path.exists() and not overwrite:
            raise UsageError(f"{path} already exists. Choose another --out, or replace it with --overwrite.")
        thin = [step["state"] for step in self.findings["rates"] if step["source"] != "data"]
        heading = (
            f"Wear fitted by bowstring fleet fit to {self.findings['pairs']:,} pairs of inspections.\n"
            + f"Too few falls were seen from {', '.join(thin)}, where the default rate stands.\n" * bool(thin)
            + "Losses, treatments and costs are default assumptions: put your own in their place."
        )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as scratch:
                scratch.write_text(self.model.as_yaml(heading), encoding="utf-8")
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
        return path


def fit(sources: Source | Sequence[Source], **options: Any) -> Fit:
    """Fit wear to inventories of several years, a history, or inspection pairs. See `FitOptions`."""
    given = validated(FitOptions, options, "fleet fit")
    files = [sources] if isinstance(sources, str | Path | pd.DataFrame) else list(sources)
    if not files:
        raise UsageError("fleet fit needs at least one file.")
    scale, pairs, set_aside, accounts = read_inspections(files, given, given.by, given.file_years)
    if (classes := pairs["class"].nunique()) > MAX_CLASSES:
        raise UsageError(f"--by {given.by} makes {classes:,} classes; the limit is {MAX_CLASSES}.")
    default = -np.log(default_values(scale)["stay"][:-1])
    by_class = _fit_classes(pairs, default)
    described = {
        name: _describe(scale, _members(pairs, name), rates, "all bridges" if name else "default", given.seed)
        for name, rates in by_class.items()
    }
    overall = described.pop("")
    entries = {**scale_entries(scale), "annual_matrix": overall["annual_matrix"]}
    if described:
        wear = {name: {"annual_matrix": each["annual_matrix"]} for name, each in described.items()}
        entries |= {"class_by": given.by, "classes": wear}
    findings = {
        "states": list(scale.states),
        **overall,
        "classes": described,
        "back_test": _back_test(pairs, default, given.test_from),
        "set_aside": set_aside,
        "files": accounts,
    }
    return Fit(complete_model(entries, scale, "the fitted model"), findings)


def _members(pairs: pd.DataFrame, name: str) -> pd.DataFrame:
    return pairs[pairs["class"] == name] if name else pairs


def _fit_classes(pairs: pd.DataFrame, default: np.ndarray) -> dict[str, Rates]:
    """The rates of all bridges, under a blank name, and of each class, which falls back on those."""
    overall = fit_rates(pairs, default)
    names = sorted(set(pairs["class"]) - {""})
    return {"": overall} | {name: fit_rates(_members(pairs, name), overall.rate) for name in names}


def _describe(scale: Scale, pairs: pd.DataFrame, rates: Rates, fallback: str, seed: int) -> dict[str, Any]:
    low, high = confidence_intervals(pairs, rates, seed)
    counts = np.zeros((len(scale.states),) * 2, int)
    np.add.at(counts, (pairs["before"], pairs["after"]), 1)
    steps = {
        "state": scale.states[:-1],
        "pairs": rates.pairs,
        "falls": rates.falls,
        "rate": rates.rate,
        "rate_low": low,
        "rate_high": high,
        "mean_years": 1 / rates.rate,
        "source": np.where(rates.fitted, "data", fallback),
    }
    return {
        "annual_matrix": transition_matrices(rates.rate, np.ones(1))[0].round(6).tolist(),
        "rates": pd.DataFrame(steps).to_dict("records"),
        "pairs": len(pairs),
        "bridges": pairs["bridge"].nunique(),
        "counts": counts.tolist(),
        "interval_years": pairs["interval"].agg(["min", "median", "max"]).round(2).to_dict(),
    }


def _back_test(pairs: pd.DataFrame, default: np.ndarray, test_from: int | None) -> dict[str, Any] | None:
    """Fit to the earlier pairs alone, and forecast the later ones. None if the dates allow no such split."""
    years = np.floor(pairs["date"].dropna())
    if test_from is not None and not years.min() < test_from <= years.max():
        raise UsageError(
            f"--test-from {test_from} needs dated pairs that end both before that year and after."
        )
    if years.nunique() < 2:
        return None
    cut = test_from or int(max(years.quantile(1 - HELD_OUT_SHARE, interpolation="lower"), years.min() + 1))
    earlier, later = pairs[pairs["date"] < cut], pairs[pairs["date"] >= cut]
    by_class, states = _fit_classes(earlier, default), np.eye(len(default) + 1)

    def forecast(rate: np.ndarray, of: pd.DataFrame) -> np.ndarray:
        intervals, which = np.unique(of["interval"], return_inverse=True)
        return transition_matrices(rate, intervals)[which, of["before"]]

    fitted = np.empty((len(later), len(states)))
    for name, rows in later.groupby("class").indices.items():
        fitted[rows] = forecast(by_class.get(name, by_class[""]).rate, later.iloc[rows])
    forecasts = {"fitted": fitted, "default": forecast(default, later), "no_change": states[later["before"]]}
    observed = states[later["after"]]
    return {
        "from_year": cut,
        "fitted_on": len(earlier),
        "tested_on": len(later),
        "predicted": fitted.sum(0).tolist(),
        "observed": observed.sum(0).astype(int).tolist(),
        "brier_score": {
            name: float(((each - observed) ** 2).sum(1).mean()) for name, each in forecasts.items()
        },
    }
