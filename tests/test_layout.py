"""`make lint` holds the layers. This also sees a cycle that passes through a package's own `__init__`."""

from graphlib import TopologicalSorter
from pathlib import Path

import grimp


def test_no_files_import_each_other_in_a_circle(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    graph = grimp.build_graph("orchestrator", "backends", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 200
