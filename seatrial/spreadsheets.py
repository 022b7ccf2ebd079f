"""Users' text in a file that a spreadsheet will open."""


def as_text(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or not cell[:1].isprintable())
    return f"'{cell}" if risky else cell
