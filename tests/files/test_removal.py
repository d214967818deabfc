"""What Corral tidies away is never reached through a link."""

import py_compile

from corral.files.bytecode import outdate_bytecode
from corral.files.scratch import Scratch
from corral.files.tree import remove_tree
from tests.support.program import make_files


def test_removing_a_tree_that_is_a_link_leaves_its_target(base):
    target = make_files(base / "target", {"kept": ""})
    (base / "link").symlink_to(target)

    remove_tree(base / "link")

    assert (target / "kept").exists()


def test_bytecode_behind_a_link_is_left(base):
    root = make_files(base / "project", {"a.py": ""})
    outside = base / "outside/a.cpython.pyc"
    py_compile.compile(root / "a.py", outside, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    (root / "__pycache__").symlink_to(outside.parent)

    outdate_bytecode(root / "a.py")

    assert outside.exists()


def test_a_link_that_has_taken_the_name_of_a_scratch_folder_is_not_taken_for_it(base):
    scratch = Scratch(base / "project", base)
    folder = scratch.path
    assert scratch.left_behind() == [folder]

    folder.rmdir()
    folder.symlink_to(base)
    found = scratch.left_behind()
    folder.unlink()

    assert found == []
