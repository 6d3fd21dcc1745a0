import random
import re
import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from deeppilot.workspace.files.diffs import changed_ranges, file_change


def applied(old, new):
    result = list(old)
    for start, end, new_start, new_end in reversed(changed_ranges(old, new)):
        result[start:end] = new[new_start:new_end]
    return result


@given(st.text("abcdefg", max_size=200), st.text("abcdxyz", max_size=200))
def test_the_blocks_turn_old_into_new(old, new):
    assert applied(old, new) == list(new)


def test_hunks():
    old = "".join(f"{n}\n" for n in range(1, 21))
    change = file_change("f", old, old.replace("\n2\n", "\ntwo\n").replace("19\n", ""))
    assert change.diff == "@@ -1,5 +1,5 @@\n 1\n-2\n+two\n 3\n 4\n 5\n@@ -16,5 +16,4 @@\n 16\n 17\n 18\n-19\n 20"
    assert (change.status, change.added, change.removed) == ("modified", 1, 2)


def test_added_and_deleted():
    added, deleted = file_change("f", None, "++a\n"), file_change("f", "a\r\nb\r\n", None)
    assert (added.status, added.diff, added.added) == ("added", "@@ -0,0 +1 @@\n+++a", 1)
    assert (deleted.status, deleted.diff) == ("deleted", "@@ -1,2 +0,0 @@\n-a\n-b")


def test_only_real_line_ends_split():
    assert file_change("f", "", "a\fb\u2028c\x85d\re\n").added == 1
    assert file_change("f", "a\rb\r", "a\rc\r").diff == "@@ -1,2 +1,2 @@\n a\n-b\n+c"


def test_a_missing_final_newline_is_marked():
    assert file_change("f", "a\n", "a").diff == "@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file"


def test_distant_changes_in_a_repetitive_file_stay_small():
    body = "0\n1\n" * 20_000
    change = file_change("f", f"a\n{body}{body}b\n", f"c\n{body}new\n{body}d\n")
    assert (change.added, change.removed) == (3, 2)


def test_changes_past_the_reach_of_one_search_are_still_right():
    old, new = (random.Random(seed).choices("abc", k=3000) for seed in (1, 2))
    assert applied(old, new) == new


@given(st.integers(0, 9), st.text("ab\n", max_size=9), st.text("ab\n", max_size=9), st.integers(0, 9))
def test_hunks_say_where_they_are_and_keep_their_context(above, old, new, below):
    old, new = ("a\n" * above + middle + "\n" + "a\n" * below for middle in (old, new))
    lines = old.splitlines()
    for hunk in reversed(file_change("f", old, new).diff.split("@@ -")[1:]):
        head, *rows = hunk.removesuffix("\n").split("\n")
        start = int(re.match(r"\d+", head)[0]) - 1
        removed, added = ([row[1:] for row in rows if row[0] != sign] for sign in "+-")
        signs = "".join(row[0] for row in rows)
        assert signs.startswith("   ") or start == 0
        assert signs.endswith("   ") or start + len(removed) == old.count("\n")
        assert lines[start : start + len(removed)] == removed
        lines[start : start + len(removed)] = added
    assert lines == new.splitlines()


def test_a_small_change_in_a_large_file_takes_little_memory():
    old = "".join(f"值 {n}\n" for n in range(100_000))
    new = old.replace(" 50000\n", " x\n")
    tracemalloc.start()
    change = file_change("f", old, new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert change.diff.startswith("@@ -49998,7 +49998,7 @@") and peak < len(old)
