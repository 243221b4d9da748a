"""Text embeddings, for any feature. They need the `embed` extra."""

from importlib.util import find_spec

from messor.errors import InputError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


def require_extra() -> None:
    """Call this before importing this package's modules, or numpy."""
    for package in ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"):
        if find_spec(package) is None:
            raise InputError(f"embeddings need {package}, which is missing: pip install 'messor[embed]'")
