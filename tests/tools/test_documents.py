"""Notebooks and PDFs."""

import io
import json

import pypdf
import pytest

from deeppilot.core.ports import ToolError
from deeppilot.tools.edit import EditTool
from deeppilot.tools.grep import GrepTool
from deeppilot.tools.read import ReadTool
from deeppilot.tools.write import WriteTool
from tests.support.tools import Caller

PLOT = {
    "data": {"image/png": "iVBOR" * 9000, "text/plain": ["<Figure>"]},
    "metadata": {},
    "output_type": "display_data",
}
PRINTED = {"name": "stdout", "output_type": "stream", "text": ["你好\n"]}


def code(name, source, *outputs):
    fields = {"cell_type": "code", "execution_count": 1, "id": name, "metadata": {"tags": [name]}}
    return fields | {"outputs": list(outputs), "source": source}


def saved(*cells):
    """As Jupyter saves one."""
    notebook = {"cells": list(cells), "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


FIRST, SECOND = code("a", ["x = 1\n", 'print("你好")'], PRINTED), code("b", ["plot(x)"], PLOT)


@pytest.fixture
async def use(workspace, root):
    caller = Caller()
    tools = {"read": ReadTool(workspace, bool), "edit": EditTool(workspace), "write": WriteTool(workspace)}

    async def run(tool, file_path="n.ipynb", **arguments):
        return (await caller(tools[tool], file_path=file_path, **arguments)).text

    (root / "n.ipynb").write_text(saved(FIRST, SECOND))
    await run("read")
    return run


async def test_a_notebook_is_read_and_searched_as_cells(use, workspace):
    rows = [row.partition("\t")[2] for row in (await use("read")).split("\n")[1:]]
    first = ["<cell 1: code>", "x = 1", 'print("你好")', "out| 你好"]
    assert rows == [*first, "<cell 2: code>", "plot(x)", "out| <Figure>", "out| [image/png: not shown]"]
    assert (await Caller()(GrepTool(workspace), pattern=r'print\("')).text == 'n.ipynb:3:print("你好")'


async def test_an_edit_changes_a_source_and_nothing_else(use, root):
    await use("edit", old_string="你好", new_string='再\\见")\nprint("')
    source = ["x = 1\n", 'print("再\\见")\n', 'print("")']
    assert (root / "n.ipynb").read_text() == saved(FIRST | {"source": source}, SECOND)


async def test_cells_are_added_and_removed(use, root):
    await use("edit", old_string="<cell 2: code>", new_string="<cell 2: markdown>\n# Plot\n<cell 3: code>")
    first, added, last = json.loads((root / "n.ipynb").read_text())["cells"]
    assert (first, last) == (FIRST, SECOND)
    assert added == {"cell_type": "markdown", "id": added["id"], "metadata": {}, "source": ["# Plot"]}
    await use("edit", old_string='<cell 1: code>\nx = 1\nprint("你好")\nout| 你好\n', new_string="")
    assert (root / "n.ipynb").read_text() == saved(added, SECOND)


async def test_a_notebook_stays_valid(use, root):
    await use("edit", old_string='"nbformat_minor": 5', new_string='"nbformat_minor": 6')
    before = (root / "n.ipynb").read_text()
    assert json.loads(before)["nbformat_minor"] == 6
    for attempt in (
        use("edit", old_string='"nbformat": 4,', new_string='"nbformat": 4'),
        use("edit", old_string="<cell 1: code>\n", new_string=""),
        use("write", content="print(1)"),
        use("write", file_path="new.ipynb", content="{}"),
    ):
        with pytest.raises(ToolError, match=r"no valid notebook|outside any cell"):
            await attempt
    assert [path.read_text() for path in root.iterdir()] == [before]


def pdf(*pages):
    """By the PDF specification's minimal example, with a line of text for each string."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    objects.append("<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>")
    for n, lines in enumerate(pages):
        stream = "BT /F1 12 Tf 72 720 Td 14 TL " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
        fonts = "/Resources << /Font << /F1 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {fonts} /Contents {5 + 2 * n} 0 R >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{text}{table}trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n".encode()


async def test_a_pdf_is_read_as_text_in_pages(use, root):
    (root / "a.pdf").write_bytes(pdf(["One", "Two"], [], ["Three"]))
    first = await use("read", "a.pdf", limit=3)
    assert first == "1\t<page 1 of 3>\n2\tOne\n3\tTwo\n[Lines 1-3 of a PDF with 3 pages. Continue with offset=4.]"
    rest = await use("read", "a.pdf", offset=4)
    assert "may be a scan" in rest and rest.endswith("6\t<page 3 of 3>\n7\tThree")
    assert await use("read", "a.pdf", pages=3) == "1\t<page 3 of 3>\n2\tThree"


async def test_a_pdf_that_cannot_be_read_says_why(use, root, capfd):
    writer = pypdf.PdfWriter(io.BytesIO(pdf(["x"])))
    writer.encrypt("password", algorithm="RC4-128")
    writer.write(root / "locked.pdf")
    (root / "cut.pdf").write_bytes(pdf(["x"])[:200])
    for name, cause in {"locked.pdf": "needs a password", "cut.pdf": "cannot be read"}.items():
        with pytest.raises(ToolError, match=cause):
            await use("read", name)
    assert capfd.readouterr().err == ""
