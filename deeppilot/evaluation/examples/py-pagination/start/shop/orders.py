from shop.paging import paginate

PAGE_SIZE = 10


def order_list(orders, query):
    """Newest first, without the cancelled ones."""
    newest = sorted(orders, key=lambda order: order["id"], reverse=True)
    page = paginate(newest, int(query.get("page", 1)), PAGE_SIZE)
    return {
        "orders": [order["id"] for order in page.items if not order["cancelled"]],
        "pages": page.pages,
        "next": page.number + 1 if page.has_next else None,
    }
