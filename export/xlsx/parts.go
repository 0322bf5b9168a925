package xlsx

import (
	"fmt"
	"html"
	"strconv"
	"strings"
)

const (
	xmlDeclaration       = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	schemaPrefix         = "http://schemas.openxmlformats.org/"
	mainNamespace        = `xmlns="` + schemaPrefix + `spreadsheetml/2006/main"`
	relationshipSchema   = schemaPrefix + "officeDocument/2006/relationships"
	mediaTypePrefix      = "application/vnd.openxmlformats-officedocument.spreadsheetml."
	relationshipsStart   = xmlDeclaration + `<Relationships xmlns="` + schemaPrefix + `package/2006/relationships">`
	relationshipsEnd     = "</Relationships>"
	maxSheetSuffixLength = len(`</sheetData><autoFilter ref="A1:XFD1048576"/></worksheet>`)

	// File type detection needs this part to be first, so it is written before the number of
	// sheets is known. The worksheet type is therefore the default for XML parts.
	contentTypes = xmlDeclaration + `<Types xmlns="` + schemaPrefix + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="` + mediaTypePrefix + `worksheet+xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + mediaTypePrefix + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + mediaTypePrefix + `styles+xml"/></Types>`
)

// A part is a small entry of the workbook's ZIP archive.
type part struct{ name, xml string }

func listLeadingParts() []part {
	root := renderRelationship(1, "officeDocument", "xl/workbook.xml")
	return []part{
		{name: "[Content_Types].xml", xml: contentTypes},
		{name: "_rels/.rels", xml: relationshipsStart + root + relationshipsEnd},
	}
}

// listTrailingParts returns the parts that depend on the sheets.
func (w *workbook) listTrailingParts() []part {
	var sheets, filters, relationships strings.Builder
	for i, s := range w.sheets {
		fmt.Fprintf(&sheets, `<sheet name="%s" sheetId="%d" r:id="rId%[2]d"/>`, html.EscapeString(s.name), i+1)
		relationships.WriteString(renderRelationship(i+1, "worksheet", getSheetPath(i+1)))
		if s.filterColumnCount > 0 {
			fmt.Fprintf(&filters, `<definedName name="_xlnm._FilterDatabase" localSheetId="%d" hidden="1">`+
				`'%s'!$A$1:$%s$%d</definedName>`, i, html.EscapeString(strings.ReplaceAll(s.name, "'", "''")),
				getColumnLetters(s.filterColumnCount), s.rowCount+1)
		}
	}
	relationships.WriteString(renderRelationship(len(w.sheets)+1, "styles", "styles.xml"))
	content := `<bookViews><workbookView/></bookViews><sheets>` + sheets.String() + `</sheets>`
	if filters.Len() > 0 {
		content += "<definedNames>" + filters.String() + "</definedNames>"
	}
	start := xmlDeclaration + `<workbook ` + mainNamespace + ` xmlns:r="` + relationshipSchema + `">`
	return []part{
		{name: "xl/styles.xml", xml: renderStyleSheet(w.zoneName, &w.offsets)},
		{name: "xl/workbook.xml", xml: start + content + "</workbook>"},
		{name: "xl/_rels/workbook.xml.rels", xml: relationshipsStart + relationships.String() + relationshipsEnd},
	}
}

func getSheetPath(number int) string { return "worksheets/sheet" + strconv.Itoa(number) + ".xml" }

func renderRelationship(id int, kind, target string) string {
	return fmt.Sprintf(`<Relationship Id="rId%d" Type="%s/%s" Target="%s"/>`, id, relationshipSchema, kind, target)
}

// getColumnLetters returns the name of a column, counted from 1.
func getColumnLetters(number int) (letters string) {
	for ; number > 0; number = (number - 1) / 26 {
		letters = string(rune('A'+(number-1)%26)) + letters
	}
	return letters
}

// renderSheetPrefix returns the XML of a sheet up to its first data row.
func (e *encoding) renderSheetPrefix() []byte {
	xml := []byte(xmlDeclaration + `<worksheet ` + mainNamespace + `>`)
	if len(e.columns) == 0 {
		return append(xml, "<sheetData>"...)
	}
	if e.hasHeader {
		xml = append(xml, `<sheetViews><sheetView workbookViewId="0">`+
			`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>`...)
	}
	xml = append(xml, "<cols>"...)
	for i := range e.columns {
		xml = fmt.Appendf(xml, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, e.columns[i].width)
	}
	xml = append(xml, "</cols><sheetData>"...)
	if !e.hasHeader {
		return xml
	}
	// The row has two lines, so that the filter buttons do not cover right-aligned names.
	xml = append(xml, `<row ht="30" customHeight="1">`...)
	for i := range e.columns {
		xml = appendTextCell(xml, []byte(e.columns[i].Name), e.columns[i].headerStyle) // Bind validated the name
	}
	return append(xml, rowEnd...)
}

func (s *sheet) renderSuffix() []byte {
	xml := []byte("</sheetData>")
	if s.filterColumnCount > 0 {
		xml = fmt.Appendf(xml, `<autoFilter ref="A1:%s%d"/>`, getColumnLetters(s.filterColumnCount), s.rowCount+1)
	}
	return append(xml, "</worksheet>"...)
}
