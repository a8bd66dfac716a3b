"""One folder of links to the files of wheels that were installed apart.

ROCm's libraries find each other and their data by relative paths, which hold only within one folder.
"""

from __future__ import annotations

import contextlib
import os
import sys
import zlib


class Links:
    """`sites` has, for each wheel folder, the site folders that hold some of it.

    The files in `real` look beside the file that a symbolic link leads to, so they get a hard link or a copy.
    """

    def __init__(self, sites: dict[str, list[str]], real: set[str]) -> None:
        self.key = f"{max(sites)}-{zlib.crc32(ascii(sites).encode()):08x}".replace("/", "-")
        self.real = real
        self.sources: dict[str, str] = {}
        for top, holders in sites.items():
            for site in holders:
                for folder, _, names in os.walk(os.path.join(site, top), followlinks=True):
                    inside = top + folder[len(os.path.join(site, top)) :].replace(os.sep, "/")
                    for name in names:
                        self.sources.setdefault(f"{inside}/{name}", os.path.join(folder, name))

    def _is_sound(self, link: str, source: str, must_be_real: bool) -> bool:
        if os.path.islink(link):
            return not must_be_real and os.readlink(link) == source
        if not os.path.isfile(link):
            return False
        held, wanted = os.stat(link), os.stat(source)
        return (held.st_size, int(held.st_mtime)) == (wanted.st_size, int(wanted.st_mtime))

    def _replace(self, link: str, source: str, must_be_real: bool) -> None:
        """In one step, since another process may be using the folder, or mending it too."""
        import shutil

        os.makedirs(os.path.dirname(link), exist_ok=True)
        draft = f"{link}.{os.urandom(8).hex()}"
        try:
            try:
                if must_be_real or sys.platform == "win32":
                    os.link(os.path.realpath(source), draft)
                else:
                    os.symlink(source, draft)
            except OSError:
                shutil.copy2(source, draft)
            os.replace(draft, link)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(draft)

    def complete(self, folder: str) -> None:
        """Adds each link that is absent or wrong. Raises OSError if the folder cannot serve."""
        if sys.platform != "win32" and self.real and os.statvfs(folder).f_flag & os.ST_NOEXEC:
            raise OSError("its file system is mounted noexec")
        for path, source in self.sources.items():
            link = os.path.join(folder, path)
            if not self._is_sound(link, source, path in self.real):
                self._replace(link, source, path in self.real)


def _claim(folder: str) -> None:
    """Libraries are loaded from it, so nobody else may be able to put a file there."""
    os.makedirs(folder, mode=0o700, exist_ok=True)
    if sys.platform != "win32":
        status = os.stat(folder)
        if status.st_uid != os.geteuid() or status.st_mode & 0o022:
            raise OSError("another user can write to it")


def _in_cache(links: Links, cache: str) -> str:
    if not os.path.isabs(cache):
        raise OSError("it is not an absolute path")
    folder = os.path.join(cache, "rocwheel-sets", links.key)
    _claim(os.path.dirname(folder))
    _claim(folder)
    links.complete(folder)
    return folder


def _until_exit(links: Links, parent: str | None) -> str:
    import atexit
    import shutil
    import tempfile

    folder, owner = tempfile.mkdtemp(prefix="rocwheel-set-", dir=parent), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # A forked child must leave it to its parent.
            shutil.rmtree(folder, ignore_errors=True)

    links.complete(folder)
    return folder


def make_folder(sites: dict[str, list[str]], real: set[str]) -> str:
    """In the user's cache, or else for as long as this process lives. Raises OSError if no place serves."""
    links = Links(sites, real)
    cache = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    )
    try:
        return _in_cache(links, cache)
    except OSError as error:
        cause = f"{cache} cannot be used: {error}"
    for parent in (None, "/var/tmp", "/dev/shm"):
        with contextlib.suppress(OSError):
            return _until_exit(links, parent)
    raise OSError(f"{cause}. Nor can a temporary folder")
