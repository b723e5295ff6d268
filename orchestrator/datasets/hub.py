"""Reads a dataset of the Hugging Face hub as records."""

from collections.abc import Iterator
from dataclasses import replace

from ..backends import InputError, one_line, require_extra
from .files import arrow_records
from .record import Record


def hub_records(name: str, subset: str | None, split: str | None, revision: str | None) -> Iterator[Record]:
    """Without a `split`, the test split or the only one."""
    require_extra("experiments", "datasets")
    import datasets

    try:
        loaded = datasets.load_dataset(name, subset, split=split, revision=revision)
    except Exception as error:  # the library has no root for its errors, and passes on those of its HTTP client
        advice = "for a gated one log in with `hf auth login`, or give a local copy as dataset.path"
        raise InputError(f"cannot load the dataset {name}: {one_line(error)}; {advice}") from error
    if split is None:
        if "test" not in loaded and len(loaded) != 1:
            raise InputError(f"{name} has the splits {', '.join(loaded)}; choose with dataset.split")
        loaded = loaded["test"] if "test" in loaded else next(iter(loaded.values()))
    labels = {column: kind.names for column, kind in loaded.features.items() if isinstance(kind, datasets.ClassLabel)}
    for record in arrow_records(name, loaded.with_format("arrow").iter(256)):  # as Arrow, pictures stay undecoded
        cells = [(column, _label(labels[column], cell) if column in labels else cell) for column, cell in record.cells]
        yield replace(record, cells=cells)


def _label(names: list[str], index: int | None) -> str | None:
    return None if index is None or index < 0 else names[index]
