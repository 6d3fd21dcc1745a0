import os
import threading

import pytest

from deeppilot.workspace.copies.environments import variables_for
from deeppilot.workspace.copies.tree import copy_tree, remove_tree
from tests.support.acting import sh, tree


def everything(folder, names):
    return names


def test_a_copy_has_the_same_bytes_modes_links_and_times_and_shares_nothing(root, tmp_path):
    sh(root, "mkdir -p a/b empty; echo x > a/b/f; chmod 750 a/b/f; ln -s b/f a/link; ln -s gone dangling; : > zero")
    sh(
        root,
        "head -c 9000000 /dev/urandom > big; echo y > $'odd\\n\\xff name'; touch -d 2001-01-01 zero; chmod 555 a/b",
    )
    copy_tree(root, tmp_path / "copy", everything)
    before = tree(root)
    assert tree(tmp_path / "copy") == before
    assert (tmp_path / "copy/zero").stat().st_mtime_ns == (root / "zero").stat().st_mtime_ns
    sh(tmp_path / "copy", "echo more >> a/b/f; echo more >> big")
    remove_tree(tmp_path / "copy")
    assert tree(root) == before and not (tmp_path / "copy").exists()


def test_a_link_into_the_original_leads_into_the_copy_and_a_pipe_is_left_out(root, tmp_path):
    sh(root, f"mkdir d; echo x > f; ln -s {root}/f d/absolute; ln -s ../../beside d/out; mkfifo pipe")
    copied = copy_tree(root, tmp_path / "copy", everything)
    assert (tmp_path / "copy/d/absolute").resolve() == (tmp_path / "copy/f").resolve()
    assert copied.links_leading_out == ["d/out"] and not os.path.lexists(tmp_path / "copy/pipe")


def test_a_large_copy_is_shared_among_processes_and_their_failure_is_raised(root, tmp_path):
    sh(root, "for d in a b c; do mkdir $d; for n in $(seq 500); do echo $d$n > $d/$n; done; done; : > c/$'\\xff'")
    assert copy_tree(root, tmp_path / "copy", everything).files == 1501 and tree(tmp_path / "copy") == tree(root)
    sh(tmp_path, "mkdir -p taken/z/z project/z/z; touch taken/z/z/f project/z/z/f")
    with pytest.raises(OSError, match="File exists"):
        copy_tree(root, tmp_path / "taken", everything)


def test_it_can_be_stopped(root, tmp_path):
    stop = threading.Event()
    stop.set()
    with pytest.raises(InterruptedError):
        copy_tree(root, tmp_path / "copy", everything, stop)


def test_an_editable_install_outside_the_project_is_overruled(root, tmp_path):
    site, new = tmp_path / "env/lib/python3.12/site-packages", tmp_path / "new"
    sh(tmp_path, f"mkdir -p {site} {root}/src {root}/lib/b {root}/bin new/src new/lib/b new/bin")
    (site / "a.pth").write_text(f"import x\n{root}/src\n/elsewhere\n")
    (site / "__editable___b_finder.py").write_text(f"MAPPING: dict[str, str] = {{'b': '{root}/lib/b'}}\n")
    changed = variables_for(root, new, {"PATH": f"{root}/bin:{tmp_path}/env/bin"})
    assert changed == {"PATH": f"{new}/bin:{tmp_path}/env/bin", "PYTHONPATH": f"{new}/src:{new}/lib"}
