"""The first years' work as a list that a board can adopt, and the needs that it leaves unfunded."""

import numpy as np
import pandas as pd

from bowstring.envs.maintenance_model import NOTHING
from bowstring.fleet import exact
from bowstring.fleet.prices import Prices
from bowstring.fleet.problem import ROUNDING, Problem
from bowstring.fleet.simulation import PROGRAMME_YEARS, Futures

LEAST_DUE = 0.1  # less likely work is left to the part of a later year's spending that is not yet assigned


def work_programme(problem: Problem, prices: Prices, futures: Futures) -> pd.DataFrame:
    """A row for each payment. Year 0 is the same in every future; later years list the likeliest work."""
    projects = _adopt(problem, futures, _candidates(problem, futures))
    year, asset, work = (projects[column].to_numpy() for column in ("year", "asset", "work"))
    due = problem.payments[year, problem.model.group[asset], work]
    projects["instalments"] = np.maximum((due > 0).sum(-1), 1)
    projects["reason"] = _reasons(problem, prices, projects)

    rows = projects.loc[projects.index.repeat(projects["instalments"])]
    later = rows.groupby(level=0).cumcount().to_numpy()
    rows = rows.assign(year=rows["year"] + later, instalment=later + 1)
    rows = rows[rows["year"] < min(PROGRAMME_YEARS, problem.years)]
    rows = rows.sort_values(["year", "likelihood", "payment", "asset"], ascending=[True, False, False, True])
    columns = {
        "year": rows["year"],
        "treatment": np.array(problem.model.treatments, object)[rows["work"]],
        "cost": rows["payment"].round(2),
        "likelihood": rows["likelihood"],
        "reason": rows["reason"],
        "instalment": rows["instalment"],
        "instalments": rows["instalments"],
        "project_cost": rows["price"].round(2),
    }
    return _described(problem, rows["asset"].to_numpy(), columns)


def _candidates(problem: Problem, futures: Futures) -> pd.DataFrame:
    """Each bridge's commonest work in each year, with the state that most often calls for it."""
    model = problem.model
    events = pd.DataFrame(futures.early_work, columns=["year", "asset", "state", "work"])
    chances = (events.value_counts(sort=False) / len(futures.cost)).rename("chance").reset_index()
    chances["any_work"] = chances.groupby(["year", "asset"])["chance"].transform("sum")
    chances["likelihood"] = chances.groupby(["year", "asset", "work"])["chance"].transform("sum").round(6)
    ranked = chances.sort_values(["likelihood", "chance", "work", "state"], ascending=False)
    projects = ranked.drop_duplicates(["year", "asset"]).sort_values(["year", "asset"], ignore_index=True)

    year, asset, work = (projects[column].to_numpy() for column in ("year", "asset", "work"))
    group = model.group[asset]
    usual = model.size[asset] * model.cost[year, group, work]
    quoted = projects.merge(problem.portfolio.committed, "left", ["year", "asset"])["cost"].to_numpy(float)
    own_price = model.size[asset] * problem.portfolio.unit_cost[work] * problem.inflation[year]
    price = np.where(np.isnan(quoted), own_price, quoted)
    payment = (
        model.size[asset] * problem.payments[year, group, work, 0] * price / np.where(usual > 0, usual, 1)
    )
    return projects.assign(price=price, payment=payment, committed=problem.forced[year, group] != NOTHING)


def _adopt(problem: Problem, futures: Futures, candidates: pd.DataFrame) -> pd.DataFrame:
    """Fill each later year, up to what the futures spend in it on average, with the work most likely due.

    What is due is the work that a bridge has had by then, on average, less what is listed for it already. So
    a job that falls in one year or the next is listed once.
    """
    years = min(PROGRAMME_YEARS, problem.years)
    room = (problem.budget - problem.reserved + ROUNDING)[:years].tolist()
    unspent = problem.budget[:years] - futures.spent.mean(0)[:years]
    due, adopted = np.zeros(len(problem.model.size)), candidates.index[candidates["committed"]].tolist()
    for year, rows in candidates[~candidates["committed"]].groupby("year"):
        due[rows["asset"]] += rows["any_work"]
        rows = rows.assign(due=due[rows["asset"]]).sort_values("due", ascending=False, kind="stable")
        stages = (problem.payments[year, problem.model.group[rows["asset"]], rows["work"]] > 0).sum(-1)
        for index, asset, payment, likelihood, count in zip(
            rows.index, rows["asset"], rows["payment"], rows["likelihood"], stages.tolist(), strict=True
        ):
            paying = range(year, min(year + count, years))
            usual = likelihood >= 0.5 or payment <= room[year] - unspent[year]
            if year == 0 or (
                due[asset] >= LEAST_DUE and usual and all(payment <= room[each] for each in paying)
            ):
                adopted.append(index)
                due[asset] -= 1
                for each in paying:
                    room[each] -= payment
    return candidates.loc[adopted]


def _reasons(problem: Problem, prices: Prices, projects: pd.DataFrame) -> list[str]:
    portfolio, scale = problem.portfolio, problem.portfolio.assumptions.scale
    year, asset, state, work = (projects[column].to_numpy() for column in ("year", "asset", "state", "work"))
    group = problem.model.group[asset]
    cost = problem.model.cost[year, group, work]
    gain = prices.values[year, group, state, work] - prices.values[year, group, state, NOTHING]
    saving = gain + cost + problem.budget_charge(prices.by_year)[year, group, work]
    labels, results = scale.labels, portfolio.result[state, work]

    def reason(committed: bool, year: int, state: int, result: int, cost: float, saving: float) -> str:
        if committed:
            return "Committed."
        change = f"{'If needed, lifts' if year else 'Lifts'} it from {labels[state]} to {labels[result]}."
        return f"{change} Each dollar saves ${max(saving, 0) / cost:,.2f} later." if cost else change

    return list(map(reason, projects["committed"], year, state, results, cost, saving))


def unfunded(problem: Problem, programme: pd.DataFrame) -> pd.DataFrame:
    """Bridges outside the programme that are poor, or would get work now if money were no object."""
    model, portfolio = problem.model, problem.portfolio
    charge = np.broadcast_to(problem.inflation[:, None, None] * portfolio.unit_cost, model.cost.shape)
    free = model._replace(eligible=np.broadcast_to(portfolio.suitable, model.eligible.shape), charge=charge)
    values = exact.action_values(free)[0]
    state, group = portfolio.bridges["state"].to_numpy(), model.group
    work = 1 + values[..., 1:].argmax(-1)[group, state]
    gain = values[group, state, work] - values[group, state, NOTHING]
    listed = portfolio.bridges["bridge"].isin(programme["bridge"]).to_numpy()
    asset = np.flatnonzero(((gain > 0) | portfolio.poor) & ~listed)
    asset = asset[np.lexsort((-model.size[asset], -state[asset]))]
    state, group, work, gain = state[asset], group[asset], work[asset], gain[asset]

    reasons = {
        "No treatment in the model suits its condition.": np.isinf(gain),
        "Excluded.": portfolio.excluded[asset, work],
        "Committed for a later year.": problem.forced[:, group].any(0),
        "The work costs more than it saves.": gain <= 0,
        "Dearer than the budget can pay for.": ~model.eligible[:, group, state, work].any(0),
    }
    work = np.where(np.isinf(gain), NOTHING, work)
    columns = {
        "treatment": np.array(model.treatments, object)[work],
        "cost": (model.size[asset] * portfolio.unit_cost[work]).round(2),
        "reason": np.select(list(reasons.values()), list(reasons), "The plan puts other work first."),
    }
    return _described(problem, asset, columns)


def _described(
    problem: Problem, asset: np.ndarray, columns: dict[str, pd.Series | np.ndarray]
) -> pd.DataFrame:
    bridges = problem.portfolio.bridges.iloc[asset]
    labels = np.array(problem.portfolio.assumptions.scale.labels, object)
    about = {
        "name": bridges["name"],
        "condition": labels[bridges["state"]],
        "area_m2": bridges["area"].round(2),
    }
    everything = {"bridge": bridges["bridge"], **columns, **about}
    return pd.DataFrame({name: np.asarray(column) for name, column in everything.items()})
