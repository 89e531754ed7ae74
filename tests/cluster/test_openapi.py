"""The OpenAPI document, against the router's table and the server's real answers."""

import http.client
import json
import re

import jsonschema

from harness import PATIENCE, ROOT, until

ROLES = ["admin", "worker", "viewer", "metrics"]


def closed(schema):
    """The document leaves answers room to grow. Today's must have no field that it does not name."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    is_object = schema.get("type") == "object" and "properties" in schema
    return ({"additionalProperties": False} if is_object else {}) | {key: closed(one) for key, one in schema.items()}


class Checker:
    """Calls the server, and holds each request and answer against the document."""

    def __init__(self, cluster):
        self.cluster, self.called = cluster, set()
        self.document = cluster.api("GET", "/v1/openapi.json")
        self.components = closed(self.document["components"])
        paths = self.document["paths"].items()
        self.operations = {(verb.upper(), path): one for path, verbs in paths for verb, one in verbs.items()}

    def check(self, value, schema):
        jsonschema.Draft202012Validator(schema | {"components": self.components}).validate(value)

    def send(self, method, target, body, role):
        connection = http.client.HTTPConnection("127.0.0.1", self.cluster.port, timeout=PATIENCE)
        headers = {"Authorization": f"Bearer {self.cluster.token(role)}"} if role else {}
        connection.request(method, target, json.dumps(body) if isinstance(body, dict) else body, headers)
        response = connection.getresponse()
        return response.status, response.getheader("content-type", "").partition(";")[0], response.read()

    def __call__(self, method, route, body=None, status=200, **variables):
        path, _, query = route.partition("?")
        operation = self.operations[method, path]
        self.called.add((method, path))
        named = {parameter["name"] for parameter in operation["parameters"]}
        assert {*variables, *re.findall(r"(\w+)=", query)} <= named
        if isinstance(body, dict) and status < 400:
            self.check(body, operation["requestBody"]["content"]["application/json"]["schema"])
        got, media_type, data = self.send(method, route.format(**variables), body, "admin")
        assert got == status, data
        content = operation["responses"]["default" if status >= 400 else str(status)].get("content", {})
        assert media_type in content or "*/*" in content or not (content or data), (route, media_type)
        if media_type == "text/event-stream":
            events = [json.loads(line[6:]) for line in data.splitlines() if line.startswith(b"data: ")]
            self.check(events, {"items": content[media_type]["schema"]["contentSchema"], "minItems": 1})
        if not media_type.endswith("json"):
            return data
        self.check(json.loads(data), content[media_type]["schema"])
        return json.loads(data)


def test_the_document_has_every_route_with_its_parameters_and_tokens(empty):
    call = Checker(empty)
    source = (ROOT / "coordinator/server/router.cpp").read_text()
    source = source.replace("wire::link_path", '"/v1/link/*"')
    table = re.findall(r'Entry\{"(\w+)",\s+"(.*?)",\s+[\w:]+,\s+\w+(?:,\s+"(.*?)")?', source)
    assert len(table) == source.count('Entry{"') > 40
    documented = {
        (method, re.sub(r"\{\w+\}|(?<=link/)\d+", "*", path)): one for (method, path), one in call.operations.items()
    }
    assert set(documented) == {(method, path or "/") for method, path, _ in table}
    for method, path, parameters in table:
        queries = [one for one in documented[method, path or "/"]["parameters"] if one["in"] == "query"]
        assert ",".join(one["name"] for one in queries if one["description"]) == parameters
    assert len({one["operationId"] for one in documented.values()}) == len(table)
    for name, schema in call.document["components"]["schemas"].items():
        jsonschema.Draft202012Validator.check_schema(schema)
        assert f'"#/components/schemas/{name}"' in json.dumps(call.document)

    for (method, path), operation in call.operations.items():
        allowed = {role for choice in operation["security"] for role in choice}
        if "viewer" in allowed:
            assert method == "GET" or path == "/v1/tickets", "a viewer changes nothing"
        for role in [None, *ROLES] if allowed else []:
            # Past the token, the parameter that no route takes is refused, so nothing is done.
            status = call.send(method, re.sub(r"\{\w+\}", "0", path) + "?no-such=1", None, role)[0]
            assert status == (400 if role in allowed else 403 if role else 401), (method, path, role)


def test_real_answers_fit_the_document(cluster):
    call = Checker(cluster)
    call("GET", "/v1/events?tasks=true&follow=false&last=1")
    upload = call("POST", "/v1/uploads", status=201)["id"]
    call("PUT", "/v1/uploads/{id}/inputs/{first}", b"text\0\xff\0", 204, id=upload, first=0)
    call("PUT", "/v1/uploads/{id}/files/{offset}", b"abc", 204, id=upload, offset=0)
    sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    slow = 'echo "$1" >&2; dorami checkpoint save x; dorami progress 1 2; exec sleep 600'
    steps = {
        "echo": {"run": ["echo", "{}"], "inputs": {"uploaded": 2}, "collect": ["a"]},
        "fail": {"run": ["false"], "retries": 1, "backoff": "1ms"},
        "slow": {"run": ["sh", "-c", slow, "sh", "{}"], "range": {"from": 1, "to": 6}, "needs": ["echo", "fail"]},
    }
    steps["slow"]["when"] = "always"
    body = {"upload": upload, "files": [{"path": "a", "size": 3, "sha256": sha256}], "steps": steps}
    job = call("POST", "/v1/jobs", body, 201)["id"]
    until(lambda: (cluster.status(job)["progress"] or {}).get("done") == 4, "the slow tasks")

    assert call("GET", "/v1/jobs/{id}", id=job)["active"]
    assert call("GET", "/v1/jobs/{id}/attempts?last=10", id=job)["running"]
    assert call("GET", "/v1/jobs/{id}/explain", id=job)["placements"]
    feed = call("GET", "/v1/jobs/{id}/feed?streams=log,output", id=job)["items"]
    assert {key for item in feed for key in item if item[key]} == {"result", "piece", "setback"}
    for rest in ["results", "results?packed=true", "feed?packed=true", "steps", "explain?task=echo/1", "bundle"]:
        call("GET", "/v1/jobs/{id}/" + rest, id=job)
    call("GET", "/v1/jobs/{id}/setup?task=slow/0", id=job)
    for stream in ["output", "log", "files"]:
        call("GET", "/v1/jobs/{id}/tasks/{step}/{index}/" + stream, id=job, step="echo", index=0)
    call("PATCH", "/v1/jobs/{id}", {"priority": -2, "limit": 3, "key_limit": 0, "key_rate": "2/s"}, id=job)
    call("PATCH", "/v1/jobs/{id}", {"colour": 1}, 400, id=job)
    for action in ["pause", "resume", "cancel", "retry", "cancel"]:
        call("POST", "/v1/jobs/{id}/" + action, id=job)
    call("DELETE", "/v1/jobs/{id}", status=204, id=job)
    call("GET", "/v1/jobs/{id}", status=404, id=job)

    small = {"name": "small", "steps": {"main": {"run": ["true"]}}}
    small |= {"files": body["files"], "files_base64": "YWJj"}
    assert call("POST", "/v1/jobs?wait=true", small)["results"]
    scheduled = small | {"schedule": {"cron": "0 0 29 2 *"}}
    call("POST", "/v1/jobs", scheduled)
    call("PUT", "/v1/schedules/{name}", scheduled, name="small")
    for action, status in [("pause", 200), ("resume", 200), ("trigger", 201)]:
        call("POST", "/v1/schedules/{name}/" + action, status=status, name="small")
    call("GET", "/v1/schedules/{name}", name="small")
    for listing in ["/v1/jobs", "/v1/schedules", "/v1/workers", "/v1/activity"]:
        assert call("GET", listing)["items"]
    call("DELETE", "/v1/schedules/{name}", status=204, name="small")

    call("POST", "/v1/tickets/redeem", call("POST", "/v1/tickets", status=201))
    call("POST", "/v1/tokens/{role}/rotate?overlap=1s", role="metrics")
    call("POST", "/v1/workers/{name}/drain?grace=1s", status=204, name="one")
    call("GET", "/ui/{name}", name="app.js")
    for route in ["/v1/backup", "/v1/openapi.json", "/metrics", "/healthz", "/readyz", "/"]:
        call("GET", route)
    call("GET", "/v1/events?tasks=true&follow=false&last=1000")
    call("GET", next(path for _, path in call.operations if path.startswith("/v1/link/")), status=400)
    assert call.called == set(call.operations)
