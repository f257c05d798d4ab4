"""Medical concept embeddings from hospital records."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medcon.embeddings import Embeddings
    from medcon.embeddings.store import load
    from medcon.errors import MedconError
    from medcon.training.in_memory import fit

__version__ = "0.2.0"
__all__ = ["Embeddings", "MedconError", "fit", "load"]

_HOMES = {
    "Embeddings": "medcon.embeddings",
    "MedconError": "medcon.errors",
    "fit": "medcon.training.in_memory",
    "load": "medcon.embeddings.store",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `import medcon` does not cost torch's seconds.
    if name not in _HOMES:
        raise AttributeError(f"module 'medcon' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
