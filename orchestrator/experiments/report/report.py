"""Finds the runs, puts the analyses in order and writes the files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from os.path import commonpath
from pathlib import Path
from tempfile import TemporaryDirectory

from ...backends import InputError
from ..folder import find_runs
from . import accuracy, evaluators, explorer, formats, significance
from .breakdown import by_columns, check_columns
from .caveats import caveats, summary
from .comparison import compare
from .confidence import right_and_wrong
from .document import Block, Column, Note, Row, Section, Table, counted
from .page import html
from .runs import Run, read_runs, revisions
from .scaling import Scaling
from .training import RECORD, read_training, training_sections
from .verdict import Standings, best_table, glossary

Folder = str | PathLike[str]


class Report:
    def __init__(self, folders: Sequence[Folder], by: str | Sequence[str] = ()) -> None:
        """Reads every run and training run in or under `folders`. Accuracy is broken down by the columns `by`."""
        roots, by = [_existing(folder) for folder in folders], [by] if isinstance(by, str) else by
        found = {run.path.resolve(): run for root in roots for run in find_runs(root)}
        trained = sorted({record.parent.resolve() for root in roots for record in root.rglob(RECORD)})
        if not found and not trained:
            raise InputError(f"no runs under {', '.join(map(str, folders))}; give the output of `orchestrator run`")
        base = commonpath([path.parent for path in [*found, *trained]])  # a published page shows no home folder
        self.runs = read_runs({str(path.relative_to(base)): run for path, run in found.items()})
        self.comparisons = compare(self.runs)
        check_columns(by, self.comparisons)
        scalings = [Scaling(comparison) for comparison in self.comparisons]
        self._compared = [_section(scaling, by) for scaling in scalings]
        self._trained = list(training_sections([read_training(str(path.relative_to(base)), path) for path in trained]))
        self._overview = list(_overview(scalings))

    @property
    def sections(self) -> list[Section]:
        return self._in_order(self._compared)

    def write(self, output: Folder) -> Path:
        """Returns the path of the page. An earlier report stays as it is until every new file is whole."""
        folder = Path(output).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=".report-", dir=folder) as drafts:
                self._write_files(Path(drafts))
                written = {draft.replace(folder / draft.name).name for draft in sorted(Path(drafts).iterdir())}
            for name in set(formats.CSV_FILES.values()) - written:  # or it would pass for part of this report
                (folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot write the report to {folder}: {error.strerror}; choose another with -o"
            ) from error
        return folder / "report.html"

    def _write_files(self, folder: Path) -> None:
        room = explorer.PAGE_BYTES // (len(self.comparisons) or 1)
        pairs = zip(self._compared, self.comparisons, strict=True)
        sections = self._in_order([replace(section, explorer=explorer.explore(c, room)) for section, c in pairs])
        for suffix, render in {"html": html, "md": formats.markdown, "tex": formats.latex}.items():
            (folder / f"report.{suffix}").write_text(render(sections), "utf-8", errors="replace")
        formats.write_csvs(sections, folder)
        if self.comparisons:
            answers = (row for comparison in self.comparisons for row in explorer.answer_rows(comparison))
            formats.write_csv(folder, "problems", explorer.ANSWER_COLUMNS, answers)

    def _in_order(self, compared: Sequence[Section]) -> list[Section]:
        return [*self._overview, *compared, *self._trained, *self._inventory()]

    def _inventory(self) -> Iterator[Section]:
        if self.runs:
            shown = [run for comparison in self.comparisons for run in (*comparison.runs, *comparison.left_out)]
            unseen = [run for run in self.runs if run not in shown and run.status.startswith("left out")]
            notes = [Note(f"{run.name} is {run.status}.") for run in unseen]
            table = Table("runs", "Every run found", [_inventory_row(run) for run in self.runs])
            compared = sum(len(comparison.runs) for comparison in self.comparisons)
            yield Section("Runs", f"{counted(len(self.runs), 'run')} found, {compared:,} compared.", [*notes, table])


def _existing(folder: Folder) -> Path:
    if not (path := Path(folder).expanduser()).is_dir():
        raise InputError(
            f"{folder} is a file; give the folder that holds it" if path.exists() else f"there is no folder {folder}"
        )
    return path


def _overview(scalings: Sequence[Scaling]) -> Iterator[Section]:
    graded = {scaling: Standings(scaling.comparison) for scaling in scalings if scaling.comparison.num_graded}
    finished = [scaling.comparison for scaling in graded if scaling.comparison.is_finished]
    blocks: list[Block] = [
        best_table(list(graded.values())),
        *(standings.verdict(scaling) for scaling, standings in graded.items()),
        glossary([scaling.comparison for scaling in scalings]),
        *accuracy.overview(finished),
        *significance.ranks_over_settings(finished),
    ]
    if scalings:
        yield Section("Overview", "Runs are compared only with runs on the very same problems.", blocks)


def _section(scaling: Scaling, by: Sequence[str]) -> Section:
    comparison = scaling.comparison
    context: Row = {
        accuracy.DATASET: comparison.dataset,
        accuracy.GENERATOR: comparison.generator,
        Column("Graded problems", "count"): comparison.num_graded,
        Column("Finished"): "yes" if comparison.is_finished else "no",
    }
    blocks = [
        *caveats(comparison),
        *accuracy.headline(comparison),
        *accuracy.costs(comparison),
        *scaling.blocks(),
        *by_columns(comparison, by),
        *significance.paired_tests(comparison),
        *significance.ranks_over_problems(comparison),
        *right_and_wrong(comparison),
        *evaluators.by_evaluator(comparison),
        *evaluators.against_simple_rules(comparison),
    ]
    return Section(comparison.title, summary(comparison), blocks, context)


def _inventory_row(run: Run) -> Row:
    models = [f"{Path(model).name}@{commit}" for model, commit in revisions(run.folder).items()]
    seed = None if run.seed is None else str(run.seed)
    return {
        Column("Folder"): run.name,
        Column("Seed"): None if run.is_replay else seed,
        Column("Shuffle"): seed if run.is_replay else None,
        Column("Status"): run.status or "compared",
        Column("Model revisions"): ", ".join(models) or None,
        Column("Version"): run.folder.manifest.get("versions", {}).get("reasoning-orchestrator"),
    }
