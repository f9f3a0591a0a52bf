import pytest

from bowstring.core.errors import UsageError
from bowstring.fleet.model_file import complete_model, model_entries
from bowstring.fleet.scales import NBI_RATINGS, THREE_STATES, make_scale


def read(path, scale=NBI_RATINGS):
    return complete_model(model_entries(path), scale, path.name)


def test_defaults_written_out_are_still_called_defaults(saved):
    written = complete_model({}, NBI_RATINGS, "test").as_yaml("A heading")
    assert read(saved(written, "model.yaml")).is_default("treatments")
    assert not read(saved(written.replace("2700", "3000"), "model.yaml")).is_default("treatments")


def test_a_file_needs_only_what_it_changes_however_it_is_spelled(saved):
    model = read(saved("Discount Rate: 3.5%\nstaged-funding: no\nterminal_value: None\n", "model.yaml"))
    assert (model.discount_rate, model.staged_funding, model.terminal_value) == (0.035, False, "none")
    assert model.states == list("9876543")
    assert model.is_default("treatments")
    assert not model.is_default("discount_rate")


@pytest.mark.parametrize(
    "scale", [NBI_RATINGS, THREE_STATES, make_scale(["no", "1.5", "=x", "D: worst"], poor_from="=x")]
)
def test_what_is_written_reads_back(saved, scale):
    model = complete_model({"weights": {"traffic": 0.25}}, scale, "test")
    assert read(saved(model.as_yaml("A heading"), "model.yaml")).model_dump() == model.model_dump()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("discount: 0.02", "Did you mean discount_rate"),
        ("discount_rate: 2.3", "discount_rate cannot be 2.3"),
        ("stay: [0.9, 1]", "stay needs 7 chances"),
        ("loss_per_m2: [0, 0, 5, 15, 50, 250, 1,000]", "loss_per_m2 needs 7"),
        ("states: [a, b]\nannual_matrix: [[0.9, 0.2], [0, 1]]", "row 1 of annual_matrix adds up to 1.1"),
        ("states: [a, a]", "different names"),
        ("treatments: {fix: {cost_per_m2: 1, result: {2: 9}}}", "result of fix may name only"),
        ("treatments: {fix: {cost_per_m2: -1, result: {5: 9}}}", "fix.cost_per_m2 cannot be -1"),
        ("treatments: {fix: {cost_per_m2: 1, result: {9: 4}}}", "makes a bridge worse"),
        ("loss_per_m2: [600, 250, 50, 15, 5, 0, 0]", "cannot fall as the condition worsens"),
        ("weights: {traffic: 0.8, detour: 0.8}", "cannot be over 1"),
        ("classes: {steel: {stay: [1, 1, 1, 1, 1, 1, 1]}}", "needs class_by"),
    ],
)
def test_a_mistake_is_named(saved, text, message):
    with pytest.raises(UsageError, match=f"model.yaml.*{message}"):
        read(saved(text, "model.yaml"))
