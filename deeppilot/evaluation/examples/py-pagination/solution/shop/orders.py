from shop.paging import paginate

PAGE_SIZE = 10


def order_list(orders, query):
    """Newest first, without the cancelled ones."""
    newest = sorted((order for order in orders if not order["cancelled"]), key=lambda order: order["id"], reverse=True)
    page = paginate(newest, int(query.get("page", 1)), PAGE_SIZE)
    return {
        "orders": [order["id"] for order in page.items],
        "pages": page.pages,
        "next": page.number + 1 if page.has_next else None,
    }
