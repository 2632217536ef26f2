"""Sheets in which a person gives each row a verdict, as CSV or as an Excel file."""

import io
from collections.abc import Mapping, Sequence

from harmony_assets.tabular.writing import csv_table, one_line

Rows = Sequence[Mapping[str, str]]
_WIDTHS = {"passage": 60, "question": 60, "choices": 50, "reason": 40, "key": 6}


def as_csv(columns: Sequence[str], rows: Rows) -> bytes:
    """The sheet as CSV, with the byte-order mark that Excel needs to read UTF-8."""
    return csv_table(columns, ([row[name] for name in columns] for row in rows)).encode("utf-8-sig")


def as_workbook(
    columns: Sequence[str], rows: Rows, verdicts: Sequence[str], hints: Mapping[str, str]
) -> bytes:
    """The sheet as an Excel file, with a list of verdicts to pick from. No cell is ever a formula.

    `hints` are shown in the cells of their columns.
    """
    from openpyxl import Workbook  # slow to import
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book, wrapped = Workbook(), Alignment(wrap_text=True, vertical="top")
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "review", "A2"
    for number, name in enumerate(columns, 1):
        column = get_column_letter(number)
        sheet.column_dimensions[column].width = _WIDTHS.get(name, 17)
        sheet.cell(1, number, name).font = Font(bold=True)
        for line, row in enumerate(rows, 2):
            cell = sheet.cell(line, number)
            cell.number_format, cell.alignment = "@", wrapped
            if row[name]:
                cell.value = "\n".join(map(one_line, row[name].split("\n")))
                cell.data_type = "s"
        if name in hints and rows:
            hint = DataValidation(prompt=hints[name], showInputMessage=True, allow_blank=True)
            if name == "verdict":
                hint.type, hint.formula1 = "list", f'"{",".join(verdicts)}"'
            hint.add(f"{column}2:{column}{len(rows) + 1}")
            sheet.add_data_validation(hint)
    sheet.auto_filter.ref = sheet.dimensions
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
