"""The sections in which a fit is shown."""

from collections.abc import Sequence

from hushfit.protocols.statistics.model import Model
from hushfit.results import model_tables, nesting, verdicts
from hushfit.results.comparison import ranking_table
from hushfit.results.document import Block, Paragraph, Section, Tone
from hushfit.results.model_figures import gallery
from hushfit.results.ranking import comparable, criterion_name, places


def title(models: Sequence[Model]) -> str:
    responses = dict.fromkeys(model.design.parsed.response.label for model in models)
    return f"Model{'s' * (len(models) > 1)} of {', '.join(responses)}"


def family_in_words(model: Model) -> str:
    success = f", for {model.response_levels[1]}" if model.response_levels else ""
    return f"{model.likelihood.title} family, {model.likelihood.link.name} link{success}"


def sections(models: Sequence[Model], split: str, viewer: str | None) -> list[Section]:
    """The verdict, the comparison if there are several models, and then each, best first."""
    order = places(models)
    best = models[order[0].position]
    found = [_verdict(best, sum(comparable(best, model) for model in models))]
    if len(models) > 1:
        tables = [each for each in (ranking_table(models), nesting.table(models)) if each.rows]
        found.append(Section("comparison", "Model comparison", tables))
    for position, rank in order:
        model = models[position]
        blocks: list[Block] = [model_tables.facts(model)]
        if model is not best:
            blocks.append(Paragraph(verdicts.finding(model), _tone(model)))
        blocks += [gallery(model), *model_tables.tables(model)]
        if split == "columns":
            blocks += _whose_bins(model, viewer)
        rivals = sum(comparable(model, each) for each in models)
        label = "Model" if rivals == 1 else "Best" if rank == 1 else f"Rank {rank}"
        found.append(Section("model", model.formula, blocks, label, minor=rank > 1))
    return found


def _tone(model: Model) -> Tone:
    return "warn" if verdicts.faults(model) else "good"


def _verdict(best: Model, rivals: int) -> Section:
    which = (
        f"The best of {rivals} models, by {criterion_name(best)}, is"
        if rivals > 1
        else "The model is"
    )
    sentences = [f"{which} {best.formula}."]
    if 0 <= best.deviance_explained <= 1 and not best.likelihood.compares_rows:
        spread = "variance" if best.likelihood.is_least_squares else "deviance"
        sentences.append(f"It explains {best.deviance_explained:.1%} of the {spread}.")
    if _tone(best) == "good" and best.deviance:
        sentences.append("Passing the checks does not prove it right.")
    blocks = [Paragraph(" ".join([*sentences, *verdicts.remedies(best)]))]
    return Section("verdict", verdicts.finding(best), blocks, "Verdict", _tone(best))


def _whose_bins(model: Model, viewer: str | None) -> list[Paragraph]:
    if binned := model.diagnostics.binned_residuals:
        whose = f"Only {viewer} learned them, as" if viewer else "In a real run they go only to"
        text = (
            f"{whose} the holder of {binned.column}. Whoever reads this sees them too, with that "
            "column's mean in each bin."
        )
        return [Paragraph(text, "warn", "The binned residuals belong to one party.")]
    text = (
        "There are no binned residuals here. They go only to the party that holds their column, "
        "if it has enough rows to bin."
    )
    return [Paragraph(text, "note")] if viewer else []
