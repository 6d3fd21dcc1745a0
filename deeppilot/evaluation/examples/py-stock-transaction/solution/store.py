import sqlite3


class OrderError(Exception):
    pass


def connect(path):
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript("""
        CREATE TABLE IF NOT EXISTS stock (sku TEXT PRIMARY KEY, quantity INTEGER NOT NULL);
        CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer TEXT NOT NULL);
    """)
    return db


def take(db, sku, quantity):
    row = db.execute("SELECT quantity FROM stock WHERE sku = ?", (sku,)).fetchone()
    if row is None or quantity <= 0:
        raise OrderError(f"{sku} 不存在，或数量不是正数")
    (left,) = row
    if left < quantity:
        raise OrderError(f"{sku} 库存不足")
    db.execute("UPDATE stock SET quantity = ? WHERE sku = ?", (left - quantity, sku))


def place_order(db, customer, lines):
    """lines 是 (sku, 数量) 的列表。返回订单号。"""
    with db:
        db.execute("BEGIN IMMEDIATE")
        order = db.execute("INSERT INTO orders (customer) VALUES (?)", (customer,)).lastrowid
        for sku, quantity in lines:
            take(db, sku, quantity)
    return order
