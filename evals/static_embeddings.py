"""Distils the default embedding model into a table of one vector for each token, to compare the two.

Pass the folder that it writes to `tool_selection.py --embeddings`.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
from messor.embed import DEFAULT_MODEL
from messor.embed.embedder import open_network
from messor.embed.files import locate

START, END, FIRST_WORD = 101, 102, 1996
BATCH = 256
SMOOTHING = 1e-3


def distil(network_file: Path, tokens: int) -> np.ndarray:
    network, rows = open_network(network_file), []
    for first in range(0, tokens, BATCH):
        ids = np.array([[START, token, END] for token in range(first, min(first + BATCH, tokens))])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        rows.append(network.run(None, feed)[0].mean(axis=1))
    table = np.concatenate(rows)
    # The vocabulary is in order of frequency, so Zipf's law says which words to weigh down.
    frequency = 1 / (np.arange(tokens) - FIRST_WORD + 6).clip(2)
    frequency /= frequency[FIRST_WORD:].sum()
    return ((table - table.mean(axis=0)) * (SMOOTHING / (SMOOTHING + frequency))[:, None]).astype(np.float32)


def save(table: np.ndarray, folder: Path) -> None:
    graph = onnx.parser.parse_graph(
        "static (int64[1, N] input_ids) => (float[1, N, D] out) { out = Gather(table, input_ids) }"
    )
    graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 13)])
    onnx.save(model, folder / "model.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    tokenizer_file, network_file = locate(DEFAULT_MODEL)
    folder.mkdir(exist_ok=True)
    shutil.copyfile(tokenizer_file, folder / "tokenizer.json")
    save(distil(network_file, len(json.loads(tokenizer_file.read_bytes())["model"]["vocab"])), folder)


if __name__ == "__main__":
    main()
