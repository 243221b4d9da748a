"""Finds a model's files in a folder or on the model hub."""

import os
import re
from pathlib import Path

from messor.errors import InputError

_TOKENIZERS = ("tokenizer.json",)
# The quantized MiniLM is a quarter of the size, and over twice as fast.
_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate(model: str) -> tuple[Path, Path]:
    """The tokenizer and the network. Once they are downloaded, the hub is not asked again."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        return _in_folder(folder, _TOKENIZERS), _in_folder(folder, _NETWORKS)
    if not _HUB_NAME.fullmatch(model):
        raise InputError(f"the embedding model {model!r} is neither a folder nor a hub's OWNER/NAME")
    return _on_hub(model, _TOKENIZERS), _on_hub(model, _NETWORKS)


def _in_folder(folder: Path, names: tuple[str, ...]) -> Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"the embedding model in {folder} has no {' or '.join(names)}")


def _on_hub(model: str, names: tuple[str, ...]) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        for name in names:
            if isinstance(cached := try_to_load_from_cache(model, name), str):
                return Path(cached)
        for name in names:
            try:
                return Path(hf_hub_download(model, name))
            except RemoteEntryNotFoundError:
                continue
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise InputError(
            f"the embedding model {model!r} is no folder, and the hub refused it or could not be reached"
        ) from error
    raise InputError(f"the embedding model {model!r} has no {' or '.join(names)}")
