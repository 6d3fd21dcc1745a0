import random
import tracemalloc

import pytest

from deeppilot.workspace.checkpoints import merge as merging


def version(lines, *changed_by):
    return b"".join(
        b"%s %d\n" % (who, n) * copies if who in changed_by else b"%d\n" % n for n, (who, copies) in enumerate(lines)
    )


@pytest.mark.parametrize("seed", range(20))
def test_changes_to_different_lines_merge_wherever_a_long_file_is_split(seed, monkeypatch):
    monkeypatch.setattr(merging, "_STRETCH", 400)
    chance = random.Random(seed)
    lines = [(chance.choice([b"user", b"agent", *[b""] * 30]), chance.randint(0, 3)) for _ in range(2000)]
    merged = merging.merge(version(lines), version(lines, b"user"), version(lines, b"agent"))
    assert merged == (version(lines, b"user", b"agent"), [])


def test_merging_a_large_file_takes_under_ten_times_its_size():
    base = b"".join(b"%d\n" % number for number in range(600_000))
    users, restored = base.replace(b"\n7\n", b"\nmine\n"), base.replace(b"\n599000\n", b"\n")
    tracemalloc.start()
    merged = merging.merge(base, users, restored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert merged == (users.replace(b"\n599000\n", b"\n"), [])
    assert 3 * len(base) + peak < 10 * len(base)
