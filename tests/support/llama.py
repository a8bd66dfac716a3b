"""llama.cpp with its HIP back end, in the Debian root that scripts/debian-root.sh makes."""

import random
import re
import shutil
import struct

from support import rocm7
from support.tools import ROOT

DEBIAN = (ROOT / ".cache/llama-root").resolve()
WORDS = ["ship", "the", "wheel", "to", "every", "user", "and", "card"]


def run(*command, **options):
    return rocm7.run(*command, root=DEBIAN, **options)


def without_ggml():
    """A command prefix for the root, with ROCm in view but not the folder of back ends that ggml tries first."""
    (folder,) = DEBIAN.glob("usr/lib/*/ggml")
    return [*rocm7.entering(root=DEBIAN), "--tmpfs", f"/{folder.relative_to(DEBIAN)}"]


def application(folder):
    """The programs with the back ends beside them, as a build leaves them."""
    rocm7.entering(root=DEBIAN)
    folder.mkdir()
    for pattern in ("usr/bin/llama-cli", "usr/bin/llama-completion", "usr/lib/*/ggml/backends*/*"):
        for path in DEBIAN.glob(pattern):
            shutil.copy(path, folder)
    return folder


def _text(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def _value(value):
    """A GGUF value's type and bytes."""
    if isinstance(value, list):
        items = [_value(item) for item in value]
        kind = 5 if items[0][0] == 4 else items[0][0]  # Token types are signed.
        return 9, struct.pack("<IQ", kind, len(items)) + b"".join(data for _, data in items)
    if isinstance(value, str):
        return 8, _text(value)
    return (6, struct.pack("<f", value)) if isinstance(value, float) else (4, struct.pack("<I", value))


def model(path):
    """Writes a model of one layer with seeded weights, which can say only WORDS."""
    width, seeded = 64, random.Random(25)
    tokens = [
        "<unk>",
        "<s>",
        "</s>",
        *(f"<0x{byte:02X}>" for byte in range(256)),
        *("▁" + word for word in WORDS),
    ]
    keys = {
        "general.architecture": "llama",
        "llama.block_count": 1,
        "llama.context_length": 256,
        "llama.embedding_length": width,
        "llama.feed_forward_length": width,
        "llama.attention.head_count": 2,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.scores": [0.0] * len(tokens),
        "tokenizer.ggml.token_type": [2, 3, 3, *[6] * 256, *[1] * len(WORDS)],
    }

    def noise(rows):
        return [seeded.gauss(0, 0.4) for _ in range(rows * width)]

    tensors = {name: [1.0] * width for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = noise(width)
    tensors["token_embd"] = noise(len(tokens))
    tensors["output"] = [0.0] * (width * (len(tokens) - len(WORDS))) + noise(len(WORDS))

    head, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)), b""
    for key, (kind, value) in zip(keys, map(_value, keys.values()), strict=True):
        head += _text(key) + struct.pack("<I", kind) + value
    for name, values in tensors.items():
        shape = [width] if len(values) == width else [width, len(values) // width]
        head += _text(f"{name}.weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(data))
        data += struct.pack(f"<{len(values)}f", *values)
    path.write_bytes(head + bytes(-len(head) % 32) + data)
    return path


def words_in(session):
    """From a --prompt-cache. What llama.cpp prints is cut short on a busy machine, if it exits at once."""
    data, first_word = session.read_bytes(), 3 + 256
    (count,) = struct.unpack_from("<I", data, 8)
    tokens = struct.unpack_from(f"<{count}i", data, 12)
    return [WORDS[token - first_word] for token in tokens if token >= first_word]


def write_words(program, folder, emulator, *, hidden, variables=()):
    """Has llama-completion write on an emulated gfx1100. Returns the words, and its log."""
    flags = [
        "-m",
        model(folder / "words.gguf"),
        "-p",
        "ship",
        "-n",
        "4",
        "--temp",
        "0",
        "-ngl",
        "99",
        "-no-cnv",
        "-c",
        "256",
    ]
    result = run(
        *rocm7.emulating(emulator, "gfx1100", folder),
        *variables,
        program,
        *flags,
        "--no-warmup",
        "-v",
        hidden=hidden,
    )
    assert re.search(r"offloaded 2/2 layers to GPU", result.stderr), result.stderr
    return result.stdout.split(), result.stderr
