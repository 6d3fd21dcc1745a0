import sys


def totals(path):
    sums = {}
    with open(path, encoding="utf-8") as file:
        header = file.readline().strip().split(",")
        for line in file:
            row = dict(zip(header, line.strip().split(",")))
            sums[row["category"]] = sums.get(row["category"], 0) + float(row["amount"])
    return sums


if __name__ == "__main__":
    for category, amount in sorted(totals(sys.argv[1]).items()):
        print(f"{category}: {amount:.2f}")
