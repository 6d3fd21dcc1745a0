from service.settings import for_tenant


def layout(tenant):
    report = for_tenant(tenant)["report"]
    columns = report["columns"]
    if tenant.get("vat_number"):
        columns += ["vat"]
    return {"columns": columns, "rows": report["rows"]}
