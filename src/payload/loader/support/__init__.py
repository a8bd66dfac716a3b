"""Added by rocwheel: what the loader module needs only in some cases."""

from __future__ import annotations


def list_hook_folders() -> list[str]:
    """PyInstaller finds this through an entry point."""
    return list(__path__)
