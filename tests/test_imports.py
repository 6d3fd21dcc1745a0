from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports for type checking alone count too: a reader has to follow those as well."""
    graph = grimp.build_graph("deeppilot", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # CycleError names the circle.
    assert order.index("deeppilot.core.calls") < order.index("deeppilot.core.agent")
