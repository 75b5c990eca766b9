#!/usr/bin/env python3
"""Writes v1.jsonl: a store of format 1, as `guaranteed_seller` of commit bbf7963 left it on being killed.

Usage: record.py FOLDER, where FOLDER has that commit's `adcp` and `examples/guaranteed_seller`.

The first line has the file's schema and the buyers' calls. Each later line is a call that the ad
server took, or a record. The webhook keys are left out.
"""

import http.server
import json
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE, PROGRAMS = Path(__file__).parent, Path(sys.argv[1]).resolve()
BRAND = {"domain": "acmeoutdoor.example"}
SHARED, MIXED = {"account_id": "2002"}, {"account_id": "1001"}
NATURAL = {"brand": BRAND, "operator": "pinnacle-agency.example"}
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
upstream: list[Json] = []
calls: dict[str, Json] = {}
faults: set[str] = set()
mock: Json
port: int
store: Path


def send(url: str, body: bytes | None, headers: dict[str, str]) -> tuple[int, bytes]:
    try:
        response = opener.open(urllib.request.Request(url, body, {"content-type": "application/json", **headers}))
    except urllib.error.HTTPError as refusal:
        response = refusal
    return response.status, response.read()


class Relay(http.server.BaseHTTPRequestHandler):
    """Stands before the mock. It notes what changes its state, and can hold an approval or lose a response."""

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0))) or None
        tenant = self.headers["x-network-code"]
        if "approval" in faults and self.path.startswith("/v1/tasks/"):
            status, out = 200, b'{"status":"working"}'
        else:
            status, out = send(
                mock["url"] + self.path, body, {"authorization": "Bearer up-key", "x-network-code": tenant}
            )
            call = {"tenant": tenant, "path": self.path, "body": body and json.loads(body)}
            polled = self.path.startswith(("/v1/tasks/", "/v1/orders/")) and self.path.count("/") == 3
            if body:
                upstream.append(
                    {**call, "made": {name: id for name, id in json.loads(out).items() if name.endswith("_id")}}
                )
            elif polled and upstream.count(call) < 2:
                upstream.append(call)
        if "order" in faults and body and self.path == "/v1/orders":
            status, out = 500, b"{}"
        self.send_response(status)
        self.send_header("content-length", str(len(out)))
        self.end_headers()
        self.wfile.write(out)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


def call(name: str | None, caller: str, tool: str, status: str = "completed", /, **request: Any) -> Json:
    if not tool.startswith(("get_", "list_")):
        request["idempotency_key"] = str(uuid.uuid4())
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": request}}
    _, out = send(
        f"http://127.0.0.1:{port}/mcp", json.dumps(body).encode(), {"authorization": f"Bearer {caller}-token"}
    )
    response = json.loads(out)["result"]["structuredContent"]
    assert response.get("status", "completed") == status and b'"action":"failed"' not in out, (name, response)
    if name:
        kept = ["media_buy_id", "task_id"]
        calls[name] = {
            "caller": caller,
            "tool": tool,
            "request": request,
            **{own: response[own] for own in kept if own in response},
        }
    return response


def video(id: str, file: str) -> Json:
    asset = {
        "asset_type": "video",
        "url": f"https://cdn.example/{file}.mp4",
        "width": 1920,
        "height": 1080,
        "duration_ms": 30000,
    }
    option = {"scope": "product", "format_option_id": "video_30s"}
    return {
        "creative_id": id,
        "name": id,
        "format_kind": "video_hosted",
        "format_option_ref": option,
        "assets": {"video_main": asset},
    }


def buy(
    name: str, caller: str, account: Json, creative: str = "", budget: int = 20000, status: str = "completed"
) -> Json:
    product = "pinnacle_video_preroll_q2" if caller == "rival" else "acme_sports_preroll_q2"
    package: Json = {"product_id": product, "pricing_option_id": "cpm_fixed", "budget": budget}
    if creative:
        package["creative_assignments"] = [{"creative_id": creative}]
    terms = {
        "brand": BRAND,
        "name": name,
        "start_time": "asap",
        "end_time": "2099-01-01T00:00:00Z",
        "packages": [package],
    }
    return call(name, caller, "create_media_buy", status, account=account, **terms)


def work(*words: str) -> bytes:
    return subprocess.run(
        [PROGRAMS / "adcp", "work", "--store", f"sqlite:{store}", *words], check=True, capture_output=True
    ).stdout


def scenario() -> None:
    call("account", "acme", "sync_accounts", accounts=[{**NATURAL, "billing": "operator", "payment_terms": "net_30"}])
    buy("natural", "acme", NATURAL)

    call("spot", "acme", "sync_creatives", account=SHARED, creatives=[video("spot", "spot")])
    booked = buy("booked", "acme", SHARED, "spot")["media_buy_id"]
    task = call(
        "extended",
        "acme",
        "update_media_buy",
        "submitted",
        account=SHARED,
        media_buy_id=booked,
        end_time="2099-02-01T00:00:00Z",
    )
    work("confirm", json.loads(work("list"))["ticket"])
    time.sleep(3)
    call(None, "acme", "get_task_status", task_id=task["task_id"])
    call(
        "waiting",
        "acme",
        "update_media_buy",
        "submitted",
        account=SHARED,
        media_buy_id=booked,
        end_time="2099-03-01T00:00:00Z",
    )

    # A proposal's digest covers its flight, so that must be one which a test need not move.
    criteria = {
        "offer_filters": {"start_date": "2098-06-01", "end_date": "2098-07-01"},
        "product_ids": ["acme_sports_preroll_q2"],
    }
    ask = {"account": SHARED, "brand": BRAND, "brief": "video", "criteria": criteria}
    drafts = [call(None, "acme", "request_proposals", **ask)["proposals"][-1] for _ in range(2)]
    held = call(
        None, "acme", "refine_proposals", refinements=[{"proposal_id": drafts[-1]["proposal_id"], "action": "finalize"}]
    )
    for name, proposal in [("draft", drafts[0]), ("held", held["results"][0]["proposal"])]:
        calls[name] = {own: proposal[own] for own in ["proposal_id", "terms_digest"]}

    call(
        "mine",
        "acme",
        "sync_creatives",
        account=MIXED,
        creatives=[video("hero", "acme-hero"), video("mine", "acme-own")],
    )
    buy("acme_mixed", "acme", MIXED, "mine")
    call("theirs", "rival", "sync_creatives", account=MIXED, creatives=[video("hero", "rival-hero")])
    buy("rival_mixed", "rival", MIXED, "hero")

    faults.add("order")
    buy("retried", "acme", SHARED, budget=21000, status="failed")
    buy("settled", "acme", MIXED, budget=22000, status="failed")
    faults.clear()
    faults.add("approval")
    buy("deferred", "acme", MIXED, "mine", budget=150000, status="submitted")


def fixture() -> Iterator[Json]:
    db = sqlite3.connect(store)
    pragmas = [
        f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]}" for name in ["application_id", "user_version"]
    ]
    schema = [sql for (sql,) in db.execute("SELECT sql FROM sqlite_schema")] + pragmas
    yield {"written": int(time.time() * 1000), "schema": ";\n".join(schema), "calls": calls}
    yield from upstream
    for kind, scope, id, version, due, expires, value in db.execute(
        "SELECT kind, scope, id, version, due, expires, value FROM records"
    ):
        if kind != b"webhook-key":
            yield dict(
                kind=kind.decode(),
                scope=scope.decode(),
                id=id.decode(),
                version=version,
                due=due,
                expires=expires,
                value=value.decode(),
            )


with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
    free.bind(("127.0.0.1", 0))
    port, store, config = free.getsockname()[1], Path(folder, "agent.db"), Path(folder, "agent.toml")
    free.close()
    flags = ["--port", "0", "--json", "--api-key", "up-key", "--until-stdin-closes"]
    server = subprocess.Popen(
        [PROGRAMS / "adcp", "mock-server", "sales-guaranteed", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert server.stdout
    mock = json.loads(server.stdout.readline())
    relay = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    head = f'listen = "127.0.0.1:{port}"\nstore = "sqlite:{store}"\n'
    head += f'[upstream.live]\nurl = "http://127.0.0.1:{relay.server_port}"\ntoken = "up-key"\n'
    config.write_text(head + (HERE / "callers.toml").read_text())
    agent = subprocess.Popen([PROGRAMS / "examples/guaranteed_seller", "--config", config], stderr=subprocess.PIPE)
    try:
        assert agent.stderr
        agent.stderr.readline()
        scenario()
    finally:
        agent.kill()
        agent.wait()
    (HERE / "v1.jsonl").write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in fixture()))
