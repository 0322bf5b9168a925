"""Reads workbooks with openpyxl, and prints each sheet's rows as JSON. A text cell is a
string. Any other cell is an object with its type and its value, such as {"number": "1.5"}."""
import datetime, decimal, json, os, re, sys, zipfile

import openpyxl


def convert_cell(cell):
    value = cell.value
    assert cell.data_type != "f", value
    if isinstance(value, str):
        # openpyxl does not decode the escapes of characters that XML cannot represent.
        return re.sub("_x(00[01][0-9A-F]|FFF[EF])_", lambda match: chr(int(match[1], 16)), value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, datetime.datetime) and "h" not in cell.number_format:
        return {"date": str(value.date())}
    if isinstance(value, (datetime.datetime, datetime.time)):
        text = str(value).rstrip("0") if value.microsecond else str(value)
        return {"time": " ".join([text, *re.findall('"(.*)"', cell.number_format)])}
    number = decimal.Decimal(repr(value)).normalize()
    return {"number": format(number, "f" if abs(number.adjusted()) < 20 else "e")}


for path in sys.argv[1:]:
    assert zipfile.ZipFile(path).testzip() is None
    for sheet in openpyxl.load_workbook(path):
        has_header = sheet.freeze_panes == "A2" and all(cell.font.b for cell in sheet[1])
        assert sheet.auto_filter.ref == (sheet.dimensions if has_header else None), sheet.auto_filter.ref
        print("#", os.path.basename(path), sheet.title, "frozen" if has_header else "headerless")
        for row in sheet.iter_rows():
            print(json.dumps([convert_cell(cell) for cell in row], ensure_ascii=False))
