import csv
import sys
from decimal import Decimal


def totals(path):
    sums = {}
    with open(path, encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            amount = Decimal(row["amount"].replace(",", "").replace("(", "-").replace(")", ""))
            sums[row["category"]] = sums.get(row["category"], 0) + amount
    return sums


if __name__ == "__main__":
    for category, amount in sorted(totals(sys.argv[1]).items()):
        print(f"{category}: {amount:.2f}")
