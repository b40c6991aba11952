"""Tables as text."""


def format_table(header: list[str], rows: list[list[str]]) -> str:
    """A Markdown table that also lines up in a terminal."""
    widths = [max(len(row[column]) for row in [header, *rows]) for column in range(len(header))]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
