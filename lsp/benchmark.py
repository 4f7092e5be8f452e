"""Times the language server on a program of 10,000 lines against `cmmc check`, and watches its memory. For Linux.

Usage: python3 lsp/benchmark.py CMMC. It exits with 1 if a target is missed.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

LINES = 10_000
ROUNDS = 100
EDITS = 10_000

# How much the server's memory may grow from the first tenth of the edits to the last.
MOST_GROWTH = 1.2

PROCEDURE = """
// The energy of the bodies after step NUMBER.
procedure float energyNUMBER(Body[] bodies, float limit) {
    float total := 0.0;
    for (int i := 0; i < length(bodies); i++) {
        Body body := bodies[i];
        float speed := sqrt(body.x * body.x + body.y * body.y);
        if (speed > limit && i % 2 = 0) {
            total += 0.5 * body.mass * speed * speed;
        } else {
            total -= min(body.mass, GRAVITY) / (speed + NUMBER);
        }
    }
    return total;
}
"""

Message = dict[str, Any]


def program() -> str:
    count = LINES // PROCEDURE.count("\n") + 1
    procedures = "".join(PROCEDURE.replace("NUMBER", str(number)) for number in range(count))
    return f"struct Body {{ float x, y, mass; }}\nconst float GRAVITY := 9.81;\n{procedures}"


class Editor:
    """A client with one file open, which types in the middle of it."""

    def __init__(self, cmmc: str, path: Path) -> None:
        self.server = subprocess.Popen([cmmc, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.uri = path.as_uri()
        self.version = 0
        text = path.read_text()
        self.line = text.count("\n", 0, text.index("    return total;", len(text) // 2))
        self.request("initialize", {"capabilities": {}})
        self.send({"method": "initialized", "params": {}})
        document = {"uri": self.uri, "languageId": "cmm", "version": 0, "text": text}
        self.send({"method": "textDocument/didOpen", "params": {"textDocument": document}})
        self.await_diagnostics()

    def send(self, message: Message) -> None:
        assert self.server.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self, is_wanted: Callable[[Message], bool]) -> Message:
        assert self.server.stdout
        while True:
            length = int(self.server.stdout.readline().split()[1])
            message: Message = json.loads(self.server.stdout.read(length + 2))
            if is_wanted(message):
                return message

    def request(self, method: str, params: Message) -> Any:
        self.send({"id": 1, "method": method, "params": params})
        return self.receive(lambda message: "id" in message)["result"]

    def ask(self, method: str, typed: str) -> None:
        position = {"line": self.line, "character": len("    return " + typed)}
        answer = self.request(f"textDocument/{method}", {"textDocument": {"uri": self.uri}, "position": position})
        assert "float total" in str(answer), answer

    def edit(self) -> None:
        """Makes a name unknown, or known again. The file always parses, so all of it is checked."""
        self.version += 1
        start, end = ({"line": self.line, "character": character} for character in (16, 17))
        change = {"range": {"start": start, "end": end}, "text": "+x;" if self.version % 2 else ";"}
        end["character"] += 0 if self.version % 2 else 2
        document = {"uri": self.uri, "version": self.version}
        self.send(
            {"method": "textDocument/didChange", "params": {"textDocument": document, "contentChanges": [change]}}
        )

    def await_diagnostics(self) -> None:
        published = self.receive(lambda message: message.get("params", {}).get("version") == self.version)
        assert len(published["params"]["diagnostics"]) == self.version % 2, published

    def edit_and_await(self) -> None:
        self.edit()
        self.await_diagnostics()

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def measure_times(cmmc: str, path: Path, editor: Editor) -> bool:
    """Each round does each thing once, so that the machine's load falls on all alike."""
    actions: list[tuple[str, float | None, Callable[[], object]]] = [
        ("cmmc check", None, lambda: subprocess.run([cmmc, "check", path], check=True)),
        ("diagnostics after an edit", 1.0, editor.edit_and_await),
        ("first request after an edit", None, lambda: editor.ask("hover", "to")),
        ("hover", 0.1, lambda: editor.ask("hover", "to")),
        ("completion", 0.1, lambda: editor.ask("completion", "to")),
        ("completion with nothing typed", 0.1, lambda: editor.ask("completion", "")),
    ]
    rounds = [[milliseconds(action) for _, _, action in actions] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    is_met = True
    for (name, target, _), median in zip(actions, medians, strict=True):
        ratio = median / medians[0]
        verdict = "" if target is None else f"  {'meets' if ratio <= target else 'MISSES'} {target}"
        print(f"{name:32}{median:8.2f} ms{ratio:8.3f} of check{verdict}")
        is_met &= target is None or ratio <= target
    return is_met


def measure_memory(editor: Editor) -> bool:
    sizes = []
    for _ in range(EDITS // 10):
        for _ in range(10):
            editor.edit()
        editor.ask("completion", "to")
        editor.edit_and_await()
        sizes.append(editor.resident_mib())
    first, last = statistics.median(sizes[: len(sizes) // 10]), statistics.median(sizes[-len(sizes) // 10 :])
    is_met = last <= first * MOST_GROWTH
    print(f"memory over {EDITS:,} edits: {first:.1f} MiB to {last:.1f} MiB  {'flat' if is_met else 'GROWS'}")
    return is_met


def main(cmmc: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.cmm"
        path.write_text(program())
        editor = Editor(cmmc, path)
        with editor.server:
            results = [measure_times(cmmc, path, editor), measure_memory(editor)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
