import pathlib
import subprocess
import sys
import tempfile
import unittest


class Check(unittest.TestCase):
    def test_a_dry_run_foretells_the_real_one(self):
        with tempfile.TemporaryDirectory() as name:
            root = pathlib.Path(name)
            (root / "txt").mkdir()
            for file in ("a b.txt", "a_b.txt", "txt/a_b.txt", "c.PNG", "notes"):
                (root / file).touch()
            expected = "a b.txt -> txt/a_b-2.txt\na_b.txt -> txt/a_b-3.txt\nc.PNG -> png/c.png\n"
            before, command = sorted(root.rglob("*")), [sys.executable, "tidy.py", name]
            self.assertEqual(subprocess.check_output([*command, "--dry-run"], text=True), expected)
            self.assertEqual(sorted(root.rglob("*")), before)
            self.assertEqual(subprocess.check_output(command, text=True), expected)
            self.assertTrue((root / "txt/a_b-3.txt").exists())

    def test_readme(self):
        self.assertIn("--dry-run", pathlib.Path("README.md").read_text("utf-8"))


unittest.main()
