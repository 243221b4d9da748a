"""Runs an ONNX embedding model."""

import functools
import hashlib
import os
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from messor.embed.files import locate
from messor.errors import InputError

Vector = NDArray[np.float32]

MAX_TOKENS = 128
_MAX_CHARACTERS = MAX_TOKENS * 16


class Embedder:
    """A model whose first output is a vector for each token, which are averaged, or one for the text."""

    def __init__(self, model: str) -> None:
        tokenizer_file, network_file = locate(model)
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._network = open_network(network_file)
            self._inputs = [given.name for given in self._network.get_inputs()]
            self.dimensions = len(self.embed("text"))
        except Exception as error:  # Neither library has a base class for its errors.
            cause = str(error).partition("\n")[0]
            raise InputError(f"the embedding model {model!r} could not be loaded: {cause}") from error
        with network_file.open("rb") as network:
            self.digest = hashlib.file_digest(network, "sha256").digest()
            """Vectors can be compared only if their models have the same digest."""

    def embed(self, text: str) -> Vector:
        """A vector of length 1 for the first `MAX_TOKENS` tokens."""
        text = text[:_MAX_CHARACTERS].encode(errors="replace").decode()
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        output = self._network.run(None, {name: feed[name] for name in self._inputs})[0]
        return unit(output.reshape(-1, output.shape[-1]).mean(axis=0))


def open_network(file: Path) -> Any:
    # The official builds report to Microsoft unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # A pool of threads would not survive fork(), and would take cores from the caller.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])


def unit(vectors: Vector) -> Vector:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)


@functools.lru_cache(maxsize=4)
def shared(model: str) -> Embedder:
    """One copy of a model for the whole process."""
    return Embedder(model)
