"""report.html: one offline page about a run."""

from collections.abc import Sequence
from dataclasses import asdict

from minitransformer import plots
from minitransformer.config_rules import ARCHITECTURES
from minitransformer.nn import Module
from minitransformer.nn.state import size_of
from minitransformer.plots.pages import Result
from minitransformer.runs.folder import REPORT, RunFolder
from minitransformer.runs.results import final_results, notes_on_results


def write_report(
    folder: RunFolder,
    model: Module,
    maps: plots.AttentionMaps | None,
    device: str,
    scores: Sequence[Result] = (),
) -> None:
    record, rows = folder.read_record(), folder.read_log()
    last = rows[-1] if rows else {"step": 0, "tokens": 0, "seconds": 0}
    facts = {
        "Parameters": f"{size_of(model):,}",
        "Steps": f"{last['step']:,} of {record.steps:,}",
        "Target tokens": f"{last['tokens']:,}",
        "Training time": f"{last['seconds']:,.0f} s",
        "Device": device,
    }
    if record.base:
        facts["Started from"] = str(record.base)
        facts["Parameters"] += " in the adapters" * bool(record.base.lora)
    if prefix := record.task_settings.get("prefix"):
        facts["Prefix"] = prefix
    if record.custom_parts:
        facts["Your own parts"] = ", ".join(record.custom_parts.values())
    settings = {"preset": record.preset, "seed": record.seed, **asdict(record.config)}
    architecture = ARCHITECTURES[record.config.architecture]
    for name in set(architecture.unused) - set(architecture.built_in):
        del settings[name]  # it says nothing of this model
    if record.is_pretrained:
        del settings["tokenizer"]  # it has its own
    title = f"{folder.path.resolve().name}: {record.name}"
    results, notes = [*final_results(record, rows), *scores], notes_on_results(record, rows)
    page = plots.report_page(
        title, record.description, facts, settings, rows, maps, results=results, notes=notes
    )
    folder.write(REPORT, page)
