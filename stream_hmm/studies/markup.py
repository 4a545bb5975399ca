"""Elements for HTML and SVG. They are built as a tree, so a user's text stays text."""

from xml.etree.ElementTree import Element

from stream_hmm.text import printable


def element(tag: str, /, *children: Element | str, **attributes: str | float) -> Element:
    """An underscore in an attribute's name is a hyphen, or is dropped at the end.

    >>> from xml.etree.ElementTree import tostring
    >>> tostring(element("text", "a < b", font_size=1.25, class_="x"), "unicode")
    '<text font-size="1.25" class="x">a &lt; b</text>'
    """
    node = Element(tag)
    for name, value in attributes.items():
        text = value if isinstance(value, str) else f"{round(value, 2):g}"
        node.set(name.rstrip("_").replace("_", "-"), text)
    node.text = "".join(printable(child) for child in children if isinstance(child, str))
    node.extend(child for child in children if not isinstance(child, str))
    return node


def clipped(text: str, most: int) -> str:
    """At most `most` printable characters, cut in the middle since names often differ at the end.

    >>> clipped("paragraph_id=12", 9)
    'para…d=12'
    """
    text, head = printable(text), (most - 1) // 2
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"
