DEFAULTS = {"locale": "en", "report": {"columns": ["date", "total"], "rows": 50}}


def merge(base, overrides):
    """Tables merge; any other value replaces the one in `base`."""
    merged = dict(base)
    for name, value in overrides.items():
        if isinstance(value, dict) and isinstance(merged.get(name), dict):
            merged[name].update(value)
        else:
            merged[name] = value
    return merged


def for_tenant(tenant):
    return merge(DEFAULTS, tenant.get("settings", {}))
