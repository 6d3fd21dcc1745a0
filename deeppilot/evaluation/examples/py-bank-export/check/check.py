import subprocess
import sys
import tempfile
import unittest


class Check(unittest.TestCase):
    def totals(self, text):
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            file.write(text.encode())
            file.flush()
            return subprocess.check_output([sys.executable, "totals.py", file.name], text=True)

    def test_old_export(self):
        text = "date,category,amount\n2025-01-03,tea,1.10\n2025-01-04,bus,2\n2025-01-05,tea,2.20\n"
        self.assertEqual(self.totals(text), "bus: 2.00\ntea: 3.30\n")

    def test_new_export(self):
        rows = ['car,2025-03-01,"a, b","12,000.05"', "", 'car,2025-03-02,back,"(1,000.10)"', "tea,2025-03-03,x,(0.50)"]
        text = "\r\n".join(["\ufeffcategory,date,memo,amount", *rows, ""])
        self.assertEqual(self.totals(text), "car: 10999.95\ntea: -0.50\n")


unittest.main()
