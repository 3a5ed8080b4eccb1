"""A model that has an agent mend calc.py, run its test and commit.

It speaks Anthropic's, OpenAI's and Google's protocols, on port 8800 and with TLS on port 443, and
adds each request to the file `requests`. It ends when its stdin does.
"""

import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MENDED = "def add(a, b):\n    return a + b\n"
PATCH = "*** Begin Patch\n*** Update File: calc.py\n@@\n-    return a - b\n+    return a + b\n*** End Patch"
CHECK = "sh check.sh && git commit -qam Mend"
LAST_WORDS = "All is mended."
RECORD = threading.Lock()


def plan(tools, workspace):
    """The calls to make, with whichever of the agent's tools can make them."""
    file = f"{workspace}/calc.py"
    if "Bash" in tools:
        return [
            ("Read", {"file_path": file}),
            ("Write", {"file_path": file, "content": MENDED}),
            ("Bash", {"command": CHECK}),
        ]
    if "bash" in tools:
        change = (
            ("write", {"filePath": file, "content": MENDED})
            if "write" in tools
            else ("apply_patch", {"patchText": PATCH})
        )
        run = {"command": CHECK, "description": "Check"}
        return [("read", {"filePath": file}), change, ("bash", run)]
    if "run_shell_command" in tools:
        return [
            ("write_file", {"file_path": file, "content": MENDED}),
            ("run_shell_command", {"command": CHECK}),
        ]
    if "exec_command" in tools:
        return [
            ("exec_command", {"cmd": f"apply_patch <<'END'\n{PATCH}\nEND", "yield_time_ms": 30000}),
            ("exec_command", {"cmd": CHECK, "yield_time_ms": 30000}),
        ]
    return []


def next_move(tools, results, text):
    """A call, or else words. Aider has no tools, and reads its edits from the words."""
    calls = plan([tool.get("name") for tool in tools], sys.argv[1])
    if results < len(calls):
        return calls[results], None
    if "SEARCH/REPLACE" in text and not tools:
        return (
            None,
            "calc.py\n```\n<<<<<<< SEARCH\n    return a - b\n=======\n    return a + b\n>>>>>>> REPLACE\n```",
        )
    return None, LAST_WORDS


def anthropic(body, text):
    results = text.count('"type": "tool_result"')
    call, words = next_move(body.get("tools", []), results, text)
    if call:
        block = {"type": "tool_use", "id": f"toolu_{results}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": words}
    usage = {"input_tokens": 1, "output_tokens": 1}
    reason = {"stop_reason": "tool_use" if call else "end_turn"}
    message = {"id": f"msg_{len(text)}", "type": "message", "role": "assistant", "usage": usage}
    message["model"] = body["model"]
    if not body.get("stream"):
        return {**message, **reason, "content": [{"type": "text", "text": words}]}
    return [
        {"type": "message_start", "message": {**message, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": reason, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(body, text):
    results = text.count('"type": "function_call_output"')
    call, words = next_move(body.get("tools", []), results, text)
    item = {"id": f"item_{len(text)}", "status": "completed"}
    if call:
        item |= {"type": "function_call", "call_id": f"call_{results}", "name": call[0]}
        item["arguments"] = json.dumps(call[1])
    else:
        content = [{"type": "output_text", "text": words, "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    response = {"id": "response", "created_at": 1, "model": body["model"], "usage": usage}
    delta = {"type": "response.output_text.delta", "item_id": item["id"], "delta": words}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        *([delta] if words else []),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]


def google(body, text):
    tools = [it for group in body.get("tools", []) for it in group.get("functionDeclarations", [])]
    call, words = next_move(tools, text.count('"functionResponse": '), text)
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": words}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return {"candidates": [candidate], "usageMetadata": {"totalTokenCount": 2}}


def answer(path, body):
    """A list is a stream of events."""
    text = json.dumps(body)
    if path.endswith("/messages"):
        return anthropic(body, text)
    if path.endswith("/responses") and body:
        return openai(body, text)
    if path.lower().endswith("generatecontent"):
        reply = google(body.get("request", body), text)
        reply = {"response": reply} if "request" in body else reply
        return [reply] if ":stream" in path else reply
    if path.endswith(":loadCodeAssist"):
        return {"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "project"}
    if path.endswith("/accounts/check"):
        route = {"workspace_backend_origin": "https://chatgpt.com"}
        return {
            "accounts": [{"id": "account", "account_routing_override": "NO_CONSTRAINT"} | route]
        }
    if path == "/tokeninfo":
        return {"scope": "all", "expires_in": 3000}
    return None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = json.loads(sent) if sent.startswith(b"{") else {}
        names = ("x-api-key", "x-goog-api-key", "authorization")
        key = next((self.headers[name] for name in names if name in self.headers), "")
        path = self.path.partition("?")[0]
        with RECORD, open("requests", "a") as record:
            seen = {"host": self.headers["host"], "path": path, "key": key.removeprefix("Bearer ")}
            print(json.dumps(seen | {"body": body}), file=record)
        reply = answer(path, body)
        if isinstance(reply, list):
            named = [(f"event: {it['type']}\n" if "type" in it else "", it) for it in reply]
            kind = "text/event-stream"
            text = "".join(f"{name}data: {json.dumps(it)}\n\n" for name, it in named)
        else:
            kind, text = "application/json", json.dumps(reply or {})
        # 426 makes Codex give up WebSockets at once.
        self.send_response(200 if reply else 426 if "upgrade" in self.headers else 404)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode() if self.command != "HEAD" else b"")

    do_GET = do_HEAD = do_POST = serve

    def log_message(self, *_):
        pass


plain, secure = (ThreadingHTTPServer(("127.0.0.1", port), Handler) for port in (8800, 443))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
for server in (plain, secure):
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
