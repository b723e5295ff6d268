"""The sample store: each chain and each score is paid for once."""

from .database import Store, StoreClient
from .entries import Entry
from .keys import Provenance, StoreKeys
from .marks import Survey
from .reuse import StoredOrchestrator
from .session import Activity, StoreSession

__all__ = [
    "Activity",
    "Entry",
    "Provenance",
    "Store",
    "StoreClient",
    "StoreKeys",
    "StoreSession",
    "StoredOrchestrator",
    "Survey",
]
