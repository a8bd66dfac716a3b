"""Libraries and archives in the form that AMD's kpack splitter gives them."""

import struct
import subprocess

from elftools.elf.elffile import ELFFile

from support import gpu
from support.tools import tool

RECORD_SIZE = 24


def message(value):
    """MessagePack, always in its widest forms."""
    if isinstance(value, dict):
        return struct.pack(">BI", 0xDF, len(value)) + b"".join(
            message(k) + message(v) for k, v in value.items()
        )
    if isinstance(value, list):
        return struct.pack(">BI", 0xDD, len(value)) + b"".join(map(message, value))
    if isinstance(value, str):
        return struct.pack(">BI", 0xDB, len(value)) + value.encode()
    return struct.pack(">BQ", 0xCF, value)


def frame(code):
    return subprocess.run([tool("zstd"), "-c"], input=code, capture_output=True, check=True).stdout


def archive(target, entries, **changes):
    """`entries` maps each key to its code object. `changes` go into the index."""
    frames = [frame(code) for code in entries.values()]
    blob = struct.pack("<I", len(frames)) + b"".join(struct.pack("<I", len(each)) + each for each in frames)
    index = {"format_version": 1, "group_name": "all", "gfx_arch_family": target, "gfx_arches": [target]}
    index |= {"compression_scheme": "zstd-per-kernel", "zstd_offset": 64, "zstd_size": len(blob)}
    index["toc"] = {
        key: {target: {"type": "hsaco", "ordinal": ordinal, "original_size": len(code)}}
        for ordinal, (key, code) in enumerate(entries.items())
    }
    return struct.pack("<4sIQ", b"KPAK", 1, 64 + len(blob)).ljust(64, b"\0") + blob + message(index | changes)


def marker_source(folder, name):
    """C for the marker of a library whose entries are under `name` in ../.kpack/all_GPU.kpack."""
    marker = {"kernel_name": name, "kpack_search_paths": ["../.kpack/all_@GFXARCH@.kpack"]}
    (folder / f"{name}.marker").write_bytes(message(marker))
    return gpu.embedded(".rocm_kpack_ref", "marker", folder / f"{name}.marker")


def _take_code_object(data, bundle, target):
    at = bundle + 32
    for _ in range(struct.unpack_from("<Q", data, bundle + 24)[0]):
        offset, size, length = struct.unpack_from("<3Q", data, at)
        at += 24 + length
        if data[:at].endswith(target.encode()):
            return bytes(data[bundle + offset : bundle + offset + size])
    raise LookupError(target)


def split(library, name, target):
    """Points the records of a library that has a marker at that, and gives its entries for the archive."""
    data, entries = bytearray(library.read_bytes()), {}
    with library.open("rb") as file:
        elf = ELFFile(file)
        names = (".hipFatBinSegment", ".hip_fatbin", ".rocm_kpack_ref", ".rela.dyn")
        records, bundles, marker, relocations = (elf.get_section_by_name(name).header for name in names)
    for at in range(relocations.sh_offset, relocations.sh_offset + relocations.sh_size, 24):
        address, _, bundle = struct.unpack_from("<3Q", data, at)
        if 0 <= address - records.sh_addr < records.sh_size:
            unit = (address - records.sh_addr) // RECORD_SIZE
            entries[f"{name}#{unit}"] = _take_code_object(
                data, bundle - bundles.sh_addr + bundles.sh_offset, target
            )
            struct.pack_into("<4sIQQ", data, records.sh_offset + unit * RECORD_SIZE, b"HIPK", 1, 0, unit)
            struct.pack_into("<Q", data, at + 16, marker.sh_addr)
    data[bundles.sh_offset : bundles.sh_offset + bundles.sh_size] = bytes(bundles.sh_size)
    library.write_bytes(data)
    return entries
