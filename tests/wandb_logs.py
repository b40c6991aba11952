"""Read back what the real wandb client wrote in offline mode."""

import json
import struct

import wandb
from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7
WHOLE, LAST = 1, 4


def records(content):
    """The file is a LevelDB log: a header, then records cut into pieces that never cross a block."""
    position, pieces = HEADER, b""
    while position + HEADER <= len(content):
        if -position % BLOCK and -position % BLOCK < HEADER:
            position += -position % BLOCK
            continue
        length, kind = struct.unpack_from("<4xHB", content, position)
        pieces += content[position + HEADER : position + HEADER + length]
        position += HEADER + length
        if kind in (WHOLE, LAST):
            yield Record.FromString(pieces)
            pieces = b""


def read_wandb_run(folder):
    """The config, the history's rows, and the files that would be uploaded."""
    wandb.teardown()  # older versions write the end of the log only then
    (log,) = folder.glob("wandb/offline-run-*/*.wandb")
    config, history = {}, []
    for record in records(log.read_bytes()):
        config |= {item.key: json.loads(item.value_json) for item in record.config.update}
        if record.history.item:
            history.append(
                {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item}
            )
    return config, history, list((log.parent / "files").rglob("*"))
