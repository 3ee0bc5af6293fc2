"""However a bag is stored, it gives the same messages, or says what is wrong with it."""

import shutil
import sqlite3

import pytest
from mcap.writer import IndexType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from twinloop_io.bags import bag_messages, is_bag, open_bag
from twinloop_types.errors import InputError

from bags import STORE

KIND = "std_msgs/msg/Float64"


def packed(number):
    return bytes(STORE.serialize_cdr(STORE.types[KIND](float(number)), KIND))


def write(folder, numbers, storage="SQLITE3", mode="NONE"):
    bag = Writer(folder, version=9, storage_plugin=StoragePlugin[storage])
    if mode != "NONE":
        bag.set_compression(CompressionMode[mode], CompressionFormat.ZSTD)
    with bag:
        link = bag.add_connection("/x", KIND, typestore=STORE)
        for number in numbers:
            bag.write(link, (number + 1) * 10**9, packed(number))
    return next(file for file in folder.iterdir() if file.name != "metadata.yaml")


def read(path):
    with open_bag(path) as bag:
        return [message.data for _, _, message in bag_messages(path, bag, bag.connections)]


def split(tmp_path, storage="SQLITE3", mode="NONE"):
    (folder := tmp_path / "split").mkdir()
    for part in range(12):
        file = write(tmp_path / str(part), [2 * part, 2 * part + 1], storage, mode)
        file.rename(folder / f"run_{part}{''.join(file.suffixes)}")
    return folder


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("mode", ["NONE", "FILE", "MESSAGE"])
def test_compression_and_splits_need_no_metadata(tmp_path, storage, mode):
    written = write(tmp_path / "bag", range(5), storage, mode)
    folder = written.parent.rename(tmp_path / "take #2?")
    file = folder / written.name
    assert is_bag(file)
    assert read(folder) == read(file) == read(folder / "metadata.yaml") == [0, 1, 2, 3, 4]
    (folder / "metadata.yaml").write_text("")
    assert read(folder) == [0, 1, 2, 3, 4]
    assert read(split(tmp_path, storage, mode)) == list(range(24))


def test_a_missing_part_and_a_stranger_are_named(tmp_path):
    folder = split(tmp_path)
    (folder / "run_4.db3").rename(tmp_path / "other_0.db3")
    with pytest.raises(InputError, match="part 4 of this split bag is gone"):
        read(folder)
    shutil.move(tmp_path / "other_0.db3", folder)
    with pytest.raises(InputError, match="several recordings"):
        read(folder)
    with pytest.raises(InputError, match=r"lists 0\.db3, which is gone"):
        read(tmp_path / "0")


def test_a_killed_recorders_last_messages_are_read_from_its_log(tmp_path):
    file = write(tmp_path / "live", range(3))
    recorder = sqlite3.connect(file)
    recorder.execute("PRAGMA journal_mode = WAL")
    with recorder:
        recorder.execute("INSERT INTO messages VALUES (9, 1, 9000000000, ?)", [packed(8)])
    left = shutil.copytree(tmp_path / "live", tmp_path / "left")
    recorder.close()
    before = {each.name: each.read_bytes() for each in left.iterdir()}
    assert read(left) == [0, 1, 2, 8]
    assert {each.name: each.read_bytes() for each in left.iterdir()} == before


def test_messages_that_an_index_lacks_are_not_passed_over(tmp_path):
    with (path := tmp_path / "a.mcap").open("wb") as file:
        writer = McapWriter(file, index_types=IndexType.CHUNK)
        writer.start("ros2")
        schema = writer.register_schema(KIND, "ros2msg", b"float64 data")
        channel = writer.register_channel("/x", "cdr", schema)
        writer.add_message(channel, 1, packed(1), 1)
        writer.finish()
    with pytest.raises(InputError, match="0 of 1 messages"):
        read(path)
