"""The sample store: each chain and each score is paid for once."""

from .database import Store, StoreClient
from .entries import Entry
from .keys import Provenance, StoreKeys
from .reuse import StoredOrchestrator
from .session import StoreSession

__all__ = ["Entry", "Provenance", "Store", "StoreClient", "StoreKeys", "StoreSession", "StoredOrchestrator"]
