"""Packing, checking, merging and splitting datasets. See docs/sharing.md."""

from synthgen.sharing.checking import CheckResult, check
from synthgen.sharing.merging import merge
from synthgen.sharing.packing import pack
from synthgen.sharing.splitting import split

__all__ = ["CheckResult", "check", "merge", "pack", "split"]
