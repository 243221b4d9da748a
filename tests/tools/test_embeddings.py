import hashlib
import json
import os
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import onnx
import pytest
from calling import ours
from messor import InputError, MessorWarning, ToolIndex

TOOLS = [{"name": "forecast"}, {"name": "refund"}]
VECTORS = {
    "[UNK]": [0, 0, 0],
    "forecast": [1, 0, 0],
    "umbrella": [1, 0.1, 0],
    "refund": [0, 1, 0],
    "chargeback": [0.1, 1, 0],
    "galoshes": [0, 0, 1],
    "wellies": [0, 0, 1],
}


@pytest.fixture
def model(tmp_path):
    """A real ONNX model, which looks each word up in `VECTORS`."""
    folder = tmp_path / "model"
    folder.mkdir()
    graph = onnx.parser.parse_graph(
        "g (int64[1, N] input_ids) => (float[1, N, 3] y) {y = Gather(t, input_ids)}"
    )
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([*VECTORS.values()], np.float32), "t"))
    opsets = [onnx.helper.make_opsetid("", 13)]
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets), folder / "model.onnx")
    words = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {word: number for number, word in enumerate(VECTORS)},
    }
    tokenizer = {"version": "1.0", "model": words, "pre_tokenizer": {"type": "BertPreTokenizer"}}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def test_meaning_matches_where_words_do_not(model):
    assert ToolIndex(TOOLS).select("umbrella") == []
    index = ToolIndex(TOOLS, embeddings=model)
    assert index.select("umbrella") == ["forecast", "refund"]
    assert index.select("chargeback \ud800" * 10_000, k=1) == ["refund"]
    assert [index.select(query) for query in ("", "?", "wellies")] == [[], [], []]
    assert ToolIndex([], embeddings=model).select("umbrella") == []


def test_learned_meanings_outlive_the_process(model, python):
    script = f"""
import os, sys, messor
messor.ToolIndex({TOOLS}, embeddings=sys.argv[1]).observe("galoshes", "refund")
print(os.environ["ORT_DISABLE_TELEMETRY"])"""
    os.environ.pop("ORT_DISABLE_TELEMETRY", None)
    assert python(script, model).communicate() == ("1\n", "")
    assert ToolIndex(TOOLS, embeddings=model).select("wellies", k=1) == ["refund"]


def test_a_broken_store_does_not_stop_embeddings(model):
    with pytest.warns(MessorWarning) as warnings:
        index = ToolIndex(TOOLS, embeddings=model, home=str(model / "model.onnx" / "state"))
        index.observe("galoshes", "refund")
        assert index.select("wellies", k=1) == ["refund"]
    assert len(ours(warnings)) == 1


@pytest.mark.parametrize("file", ["model.onnx", "tokenizer.json"])
def test_a_damaged_or_missing_file_is_refused(model, file):
    (model / file).write_text("{")
    with pytest.raises(InputError, match="could not be loaded"):
        ToolIndex(TOOLS, embeddings=model)
    (model / file).unlink()
    with pytest.raises(InputError, match=f"has no .*{file}"):
        ToolIndex(TOOLS, embeddings=model)


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(InputError, match="neither a folder nor"):
        ToolIndex(TOOLS, embeddings=tmp_path / "missing")


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"pip install 'messor\[embed\]'"):
        ToolIndex(TOOLS, embeddings=True)


def test_a_hubs_model_is_downloaded_once(model, python, monkeypatch, tmp_path):
    class Hub(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return str(model / path.removeprefix("/ants/words/resolve/main/").lstrip("/"))

        def end_headers(self):
            self.send_header("x-repo-commit", "a" * 40)
            self.send_header("etag", hashlib.sha256(self.path.encode()).hexdigest())
            if not os.path.exists(self.translate_path(self.path)):
                self.send_header("x-error-code", "EntryNotFound")
            super().end_headers()

    def select(name):
        script = f"""
import messor
try:
    print(messor.ToolIndex({TOOLS}, embeddings={name!r}).select("umbrella", k=1))
except messor.InputError as error:
    print(error)"""
        return python(script).communicate()[0]

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        assert select("ants/words") == "['forecast']\n"
        assert "has no tokenizer.json" in select("ants/other")
        hub.shutdown()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert select("ants/words") == "['forecast']\n"
    assert "could not be reached" in select("ants/third")
