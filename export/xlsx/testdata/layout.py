"""Prints the name, header alignment, width and first number format of each column of a workbook."""
import sys

import openpyxl

for sheet in openpyxl.load_workbook(sys.argv[1]):
    for header, cell in zip(sheet[1], sheet[2]):
        width = sheet.column_dimensions[header.column_letter].width
        print(header.value, header.alignment.horizontal, int(width), cell.number_format, sep=" | ")
