"""One mechanism finds definitions in every language."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.text.definitions import definitions

SAMPLES = {
    "python": 'class Cart:\n    @property\n    def total(self):\n        """\ndef no(): pass\n"""\n        if x:\n            y(1)\n\nasync def pay(\n    a,\n):\n    pass\n',  # noqa: E501
    "typescript": "export class Cart {\n  private total(a: number): number {\n    if (a) {\n    }\n  }\n}\nexport const pay = async (a) => {\n}\n",  # noqa: E501
    "go": "type Cart struct {\n}\n\n// total sums.\nfunc (c *Cart) total() int {\n\tfor x() {\n\t}\n}\n\nfunc pay() {\n}\n",  # noqa: E501
    "rust": "impl<T> Sum for Cart<T> {\n    pub(crate) fn total(&self) -> u8 {\n    }\n}\n\npub async fn pay() {\n}\n",
    "java": "public class Cart {\n  @Override\n  public List<Item> total(int a,\n      int b) throws Bad {\n    call(a);\n  }\n}\nvoid pay() {\n}\n",  # noqa: E501
    "c": "struct Cart {\n};\nint declared(void);\nstatic char *\ntotal(int a)\n{\n  while (a) {\n  }\n}\nvoid pay(void) {\n}\n",  # noqa: E501
}


@pytest.mark.parametrize("language", SAMPLES)
def test_definitions(language):
    named = [piece for piece in definitions(SAMPLES[language])[0] if piece.header is not None]

    assert [piece.name for piece in named] == ["Cart", "total", "pay"]
    assert named[1].owner == ("" if language == "c" else "Cart")


@given(st.lists(st.sampled_from([line for text in SAMPLES.values() for line in text.split("\n")]), min_size=1))
def test_the_pieces_cover_any_text_in_order(lines):
    pieces, _ = definitions("\n".join(lines) + "\n")

    assert [line for piece in pieces for line in range(piece.start, piece.end)] == list(range(len(lines)))
