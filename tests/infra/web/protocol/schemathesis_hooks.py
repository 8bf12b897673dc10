import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    # Made-up names would hardly ever get past a 404.
    for name, known in (("tenant", "acme"), ("job_id", "nightly")):
        if name in (case.path_parameters or {}) and case.method != "DELETE":
            case.path_parameters[name] = known
    # Erasing acme would turn most other answers into 409.
    if case.path.endswith("{tenant}") and case.path_parameters.get("tenant") == "acme":
        case.path_parameters["tenant"] = "leaver"
    # A valid lease request would wait for up to a minute.
    if case.path.endswith("/leases"):
        body = case.body if isinstance(case.body, dict) else {}
        case.body, case.media_type = {**body, "wait_seconds": 0}, "application/json"
