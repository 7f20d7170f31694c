"""Turns an operation into flat tool arguments, and arguments into a request. No I/O."""

from broker.signatures.checker import Checker
from broker.signatures.declared import declared, from_schema
from broker.signatures.document import Document, Summary
from broker.signatures.errors import Unsupported
from broker.signatures.operation import ABSENT, undocumented
from broker.signatures.signature import Signature

__all__ = [
    "ABSENT",
    "Checker",
    "Document",
    "Signature",
    "Summary",
    "Unsupported",
    "declared",
    "from_schema",
    "undocumented",
]
