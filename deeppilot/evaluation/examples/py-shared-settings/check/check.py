import sys
import unittest

sys.path.append(".")  # Last, so that no file of the project can stand in for the standard library.


class Check(unittest.TestCase):
    def test_nothing_leaks_between_tenants_or_calls(self):
        from service.reports import layout

        tenants = [
            ({"settings": {"report": {"rows": 5}}}, ["date", "total"], 5),
            ({"vat_number": "1"}, ["date", "total", "vat"], 50),
            ({"vat_number": "2", "settings": {"report": {"columns": ["id"]}}}, ["id", "vat"], 50),
            ({}, ["date", "total"], 50),
        ]
        for tenant, columns, rows in tenants * 2:
            self.assertEqual(layout(tenant), {"columns": columns, "rows": rows})


unittest.main()
