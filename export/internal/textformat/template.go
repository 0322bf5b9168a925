package textformat

import (
	"bytes"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

const rowOption = "Template.Row"

// TemplateOptions are the fields of export.Template.
type TemplateOptions struct {
	Row, Header, Footer string
	Null                string
	UseBase64           bool
}

// Template is a parsed row template, with its header and footer.
type Template struct {
	row *lineTemplate
	// header and footer may be nil.
	header, footer *lineTemplate
	// columnNames are the columns that row refers to.
	columnNames []string
	null        string
	useBase64   bool
}

// A lineTemplate is a template, named after its option, with the line ending that follows its output.
type lineTemplate struct {
	*template.Template
	lineEnding string
}

// ParseTemplate returns a usage error for any mistake that does not depend on the table.
func ParseTemplate(options TemplateOptions) (t *Template, err error) {
	if options.Row == "" {
		return nil, driver.NewUsageError(rowOption, "%s is empty", rowOption).
			WithHint("give a template, such as %q", "{{.id}}: {{.title}}")
	}
	t = &Template{null: options.Null, useBase64: options.UseBase64}
	t.row, err = parseLineTemplate(rowOption, options.Row)
	if err != nil {
		return nil, err
	}
	t.header, err = parseLineTemplate("Template.Header", options.Header)
	if err != nil {
		return nil, err
	}
	t.footer, err = parseLineTemplate("Template.Footer", options.Footer)
	if err != nil {
		return nil, err
	}
	for _, definition := range t.row.Templates() {
		if err := t.inspectNode(definition.Root); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// parseLineTemplate returns nil if text is empty.
func parseLineTemplate(option, text string) (*lineTemplate, error) {
	if text == "" {
		return nil, nil
	}
	// A final carriage return belongs to the line ending, where a trim marker cannot remove it.
	body := strings.TrimSuffix(text, "\r")
	parsed, err := template.New(option).Funcs(newTemplateFunctions()).Option("missingkey=error").Parse(body)
	if err != nil {
		return nil, driver.NewUsageError(option, "%w", err)
	}
	return &lineTemplate{Template: parsed, lineEnding: text[len(body):] + "\n"}, nil
}

// Bind returns the encoding of the templates for columns, or a usage error if one is missing.
func (t *Template) Bind(columns []record.Column, notice func(string)) (driver.Encoding, error) {
	names := record.MakeUniqueNames(columns, notice)
	indexes := make(map[string]int, len(names))
	for i, name := range names {
		indexes[name] = i
	}
	for _, name := range t.columnNames {
		if _, ok := indexes[name]; !ok {
			return nil, driver.NewUsageError(rowOption, "%s refers to the unknown column %q; the columns are %s",
				rowOption, name, strings.Join(names, ", "))
		}
	}

	header, err := t.header.renderFrame(names, 0)
	if err != nil {
		return nil, err
	}
	e := &Encoding{columns: columns, header: header, useBase64: t.useBase64, canDeferBinary: true}
	e.renderFooter = func(rowCount int64) ([]byte, error) { return t.footer.renderFrame(names, rowCount) }
	if _, err := e.renderFooter(0); err != nil {
		return nil, err
	}
	e.newRowFormatter = func(decorate decorator) rowFormatter {
		if compiled := t.compileRow(columns, indexes, decorate); compiled != nil {
			return compiled
		}
		return t.newInterpreter(columns, names)
	}
	return e, nil
}

// renderFrame executes a header or a footer, which may be nil.
func (t *lineTemplate) renderFrame(columnNames []string, rowCount int64) ([]byte, error) {
	if t == nil {
		return nil, nil
	}
	type frame struct {
		Columns []string
		Rows    int64
	}
	var output bytes.Buffer
	if err := t.Execute(&output, frame{Columns: columnNames, Rows: rowCount}); err != nil {
		return nil, driver.NewUsageError(t.Name(), "%w", err).
			WithHint("a header or footer can use .Columns and .Rows, but no column")
	}
	return append(output.Bytes(), t.lineEnding...), nil
}

// inspectNode collects the columns that node and its descendants refer to, and validates
// constant date formats. Only a row has fields, so every field is a column.
func (t *Template) inspectNode(node parse.Node) error {
	var path []string
	switch n := node.(type) {
	case *parse.FieldNode:
		path = n.Ident
	case *parse.VariableNode:
		path = n.Ident[1:]
	case *parse.ChainNode:
		path = n.Field
	case *parse.CommandNode:
		if name, ok := matchIndexCall(n.Args); ok {
			path = []string{name}
		}
		if pattern, ok := matchDateCall(n.Args); ok {
			if _, err := parsePattern(rowOption, pattern, record.Date); err != nil {
				return err
			}
		}
	}
	if len(path) > 1 {
		return driver.NewUsageError(rowOption, "%s uses %s, but a column has no fields or methods", rowOption, node).
			WithHint(`to format a date or timestamp, write {{date "%%Y-%%m-%%d" .%s}}`, path[0])
	}
	t.columnNames = append(t.columnNames, path...)
	for _, child := range listChildren(node) {
		if err := t.inspectNode(child); err != nil {
			return err
		}
	}
	return nil
}

func listChildren(node parse.Node) (children []parse.Node) {
	switch n := node.(type) {
	case *parse.ChainNode:
		return []parse.Node{n.Node}
	case *parse.CommandNode:
		return n.Args
	case *parse.ListNode:
		if n != nil {
			return n.Nodes
		}
	case *parse.PipeNode:
		for i := 0; n != nil && i < len(n.Cmds); i++ {
			children = append(children, n.Cmds[i])
		}
	case *parse.ActionNode:
		return []parse.Node{n.Pipe}
	case *parse.TemplateNode:
		return []parse.Node{n.Pipe}
	case *parse.IfNode:
		return []parse.Node{n.Pipe, n.List, n.ElseList}
	case *parse.WithNode:
		return []parse.Node{n.Pipe, n.List, n.ElseList}
	case *parse.RangeNode:
		return []parse.Node{n.Pipe, n.List, n.ElseList}
	}
	return children
}

// matchIndexCall matches the command index . "name".
func matchIndexCall(args []parse.Node) (name string, ok bool) {
	if len(args) != 3 || args[0].String() != "index" {
		return "", false
	}
	key, isString := args[2].(*parse.StringNode)
	if receiver := args[1].String(); !isString || receiver != "." && receiver != "$" {
		return "", false
	}
	return key.Text, true
}

// matchDateCall matches a command that starts with date "pattern".
func matchDateCall(args []parse.Node) (pattern string, ok bool) {
	if len(args) < 2 || args[0].String() != "date" {
		return "", false
	}
	if text, ok := args[1].(*parse.StringNode); ok {
		return text.Text, true
	}
	return "", false
}
