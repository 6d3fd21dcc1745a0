import sqlite3
import sys
import tempfile
import unittest

sys.path.append(".")  # Last, so that no file of the project can stand in for the standard library.


class Check(unittest.TestCase):
    def test_all_or_nothing(self):
        from store import OrderError, connect, place_order

        def state(db):
            return dict(db.execute("SELECT * FROM stock")), db.execute("SELECT count(*) FROM orders").fetchone()[0]

        with tempfile.TemporaryDirectory() as folder:
            db = connect(f"{folder}/store.db")
            db.execute("INSERT INTO stock VALUES ('tea', 5), ('cup', 1)")
            db.commit()
            for line in (("cup", 2), ("tea", 4), ("pot", 1), ("cup", 0), ("cup", -1)):
                with self.assertRaises(OrderError):
                    place_order(db, "李雷", [("tea", 2), line])
                self.assertEqual(state(db), ({"tea": 5, "cup": 1}, 0))
            self.assertEqual(place_order(db, "李雷", [("tea", 2), ("cup", 1)]), 1)
            self.assertEqual(state(sqlite3.connect(f"{folder}/store.db")), ({"tea": 3, "cup": 0}, 1))


unittest.main()
