import sys
import unittest

sys.path.append(".")  # Last, so that no file of the project can stand in for the standard library.


class Check(unittest.TestCase):
    def walk(self, orders):
        from shop.orders import order_list

        pages = [order_list(orders, {})]
        while pages[-1]["next"] and len(pages) < 20:
            pages.append(order_list(orders, {"page": str(pages[-1]["next"])}))
        self.assertEqual({page["pages"] for page in pages}, {len(pages)})
        return [page["orders"] for page in pages]

    def test_every_order_is_listed_once(self):
        for total, sizes in {0: [0], 3: [3], 10: [10], 20: [10, 10], 23: [10, 10, 3]}.items():
            pages = self.walk([{"id": n, "cancelled": False} for n in range(total)])
            self.assertEqual([len(page) for page in pages], sizes)
            self.assertEqual(sum(pages, []), list(reversed(range(total))))

    def test_cancelled_orders_leave_no_empty_page(self):
        pages = self.walk([{"id": n, "cancelled": n < 12} for n in range(22)])
        self.assertEqual(pages, [list(range(21, 11, -1))])

    def test_a_number_out_of_range_still_gives_the_nearest_page(self):
        from shop.paging import paginate

        self.assertEqual([paginate([1, 2, 3], number, 2).items for number in (0, 9)], [[1, 2], [3]])


unittest.main()
