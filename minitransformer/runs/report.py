"""report.html: one offline page about a run."""

from dataclasses import asdict

from minitransformer import plots
from minitransformer.config import BUILT_INTO_RECURRENT, UNUSED_KEYS
from minitransformer.runs.folder import REPORT, RunFolder
from minitransformer.tasks.translation import Translator
from minitransformer.tasks.translation.inspection import NoAttentionError

MAP_TOKENS = 30


def write_report(folder: RunFolder, translator: Translator, device: str) -> None:
    record, rows = folder.read_record(), folder.read_log()
    last = rows[-1] if rows else {"step": 0, "tokens": 0, "seconds": 0}
    facts = {
        "Parameters": f"{sum(p.data.size for p in translator.model.parameters()):,}",
        "Steps": f"{last['step']:,} of {record.steps:,}",
        "Target tokens": f"{last['tokens']:,}",
        "Training time": f"{last['seconds']:,.0f} s",
        "Device": device,
    }
    if record.custom_parts:
        facts["Your own parts"] = ", ".join(record.custom_parts.values())
    # A sentence of middling length, unless that is too long to read on a map.
    sources = sorted((source for source, _ in folder.read_valid_pairs()), key=len)
    ids = translator.vocabulary.encode(sources[len(sources) // 2])
    middling = translator.vocabulary.decode(ids[: min(MAP_TOKENS, translator.max_length)])
    try:
        maps = translator.attention(middling, beam=1)
    except NoAttentionError:
        maps = None
    settings = {"preset": record.preset, "seed": record.seed, **asdict(record.config)}
    for name in set(UNUSED_KEYS[record.config.architecture]) - set(BUILT_INTO_RECURRENT):
        del settings[name]  # it says nothing of this model
    title = f"{folder.path.resolve().name}: {record.name}"
    folder.write(REPORT, plots.report_page(title, record.description, facts, settings, rows, maps))
