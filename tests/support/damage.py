"""Ways to break a sound HIP wheel that leave its tables, its links and its RECORD right."""

import re

from support.wheels import rebuild

CODE_OBJECT = re.compile(rb"\x7fELF\x02\x01\x01\x40")


def _change_own_code(wheel, folder, change):
    def in_extension(members):
        name = next(name for name in members if "/_ext." in name)
        data = bytearray(members[name])
        starts = [match.start() for match in CODE_OBJECT.finditer(data)]
        assert starts
        for start in starts:
            change(data, start)
        members[name] = bytes(data)

    return rebuild(wheel, folder, in_extension)


def damaged(wheel, folder):
    """Each code object keeps its ELF header, and loses the segment table and notes that follow."""

    def change(data, start):
        data[start + 64 : start + 1024] = bytes(960)

    return _change_own_code(wheel, folder, change)


def too_new(wheel, folder):
    """Each code object claims version 11."""

    def change(data, start):
        data[start + 8] = 9

    return _change_own_code(wheel, folder, change)


def without(wheel, folder, pattern):
    """It has lost the members whose paths hold a match of `pattern`."""

    def change(members):
        lost = [name for name in members if re.search(pattern, name)]
        assert lost
        for name in lost:
            del members[name]

    return rebuild(wheel, folder, change)
