"""Checking every configuration of a study before any of them starts."""

from collections.abc import Sequence
from typing import NamedTuple

import jax

from bowstring.core.errors import UsageError
from bowstring.core.validation import Settings, validated
from bowstring.studies.appraisal import has_exact_value
from bowstring.studies.design import Cell, Design
from bowstring.studies.folder import Configuration, file_name, plain
from bowstring.training.recipe import Recipe, new_recipe, normalised


class Entrant(NamedTuple):
    """A configuration that is known to start, with the recipe for any of its seeds."""

    configuration: Configuration
    recipe: Recipe

    @property
    def program(self) -> str:
        """Entrants with equal values differ only in traced numbers, so they share their compiled code."""
        options = self.recipe.spec.options
        shape = jax.tree.structure(self.recipe.agent)
        return repr((self.configuration.env, options.env_kwargs, options.backend, shape))


class _Preset(Settings):
    preset: bool = True


def entrants_of(design: Design) -> list[Entrant]:
    _refuse_clashes(design.cells)
    checked = [(cell, checked_recipe(cell)) for cell in design.cells]
    # Exact and sampled scores can differ in discounting and in where they cut off, so they are never mixed.
    sampled = {
        cell.env_label for cell, recipe in checked if not has_exact_value(recipe.spec.codec(), recipe.source)
    }
    return [
        Entrant(configuration_of(cell, recipe, design.seeds, cell.env_label not in sampled), recipe)
        for cell, recipe in checked
    ]


def checked_recipe(cell: Cell) -> Recipe:
    settings = normalised(cell.settings)
    place = f"{cell.variant} on {cell.env_label}"
    if "seed" in settings:
        raise UsageError("A study sets each run's seed. Give seeds: a count, or a list such as [3, 4].")
    preset = validated(_Preset, {"preset": settings.pop("preset", True)}, place).preset
    try:
        return new_recipe(cell.agent, cell.env, settings, preset)
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from error


def configuration_of(cell: Cell, recipe: Recipe, seeds: list[int], exact: bool) -> Configuration:
    return Configuration(
        env=cell.env_label,
        variant=cell.variant,
        agent=recipe.spec.agent,
        env_id=recipe.spec.env,
        exact=exact,
        seeds=seeds,
        settings=plain(recipe.spec.options.model_dump(exclude={"seed"})) | recipe.spec.settings,
    )


def _refuse_clashes(cells: Sequence[Cell]) -> None:
    """Some file systems ignore case."""
    taken: dict[tuple[str, str], Cell] = {}
    for cell in cells:
        other = taken.setdefault((file_name(cell.env_label).lower(), file_name(cell.variant).lower()), cell)
        if other is not cell:
            raise UsageError(
                f"'{other.variant}' on {other.env_label} and '{cell.variant}' on {cell.env_label} would "
                "share a folder. Give them labels that differ in more than case."
            )
