package textformat

import (
	"text/template/parse"

	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// An instruction of a compiled template writes its prefix. It then writes a cell if format
// is set, or runs one of two programs if isTrue is set.
type instruction struct {
	prefix, null    literal
	column          int
	format          pgtext.Formatter
	isTrue          func(cell []byte) bool
	ifTrue, ifFalse []instruction
}

// An expression is a column, passed through the date function and then a quoting function.
type expression struct {
	column int
	// datePattern and quoting are empty if the function is not called.
	datePattern, quoting string
}

type compiler struct {
	*Template
	columns       []record.Column
	indexes       map[string]int
	decorate      decorator
	isUnsupported bool
}

// compileRow returns nil if the template has anything but text, expressions and conditions on a column.
func (t *Template) compileRow(columns []record.Column, indexes map[string]int, decorate decorator) rowFormatterFunc {
	c := &compiler{Template: t, columns: columns, indexes: indexes, decorate: decorate}
	program := c.compileList(t.row.Root, t.row.lineEnding)
	if c.isUnsupported {
		return nil
	}
	cells := make([][]byte, len(columns))
	return func(dst, row []byte, rowNumber int64) ([]byte, error) {
		if err := splitRow(cells, row); err != nil {
			return nil, err
		}
		dst, column := runProgram(dst, program, cells)
		if dst == nil {
			return nil, newCellError(columns[column], rowNumber, cells[column])
		}
		return dst, nil
	}
}

func splitRow(cells [][]byte, row []byte) error {
	for i := range cells {
		cells[i], row = record.CutCell(row)
	}
	if row == nil || len(row) > 0 {
		return record.ErrMalformedRow
	}
	return nil
}

// runProgram returns nil and a column's index if a formatter rejects that column's cell.
func runProgram(dst []byte, program []instruction, cells [][]byte) (_ []byte, column int) {
	for i := range program {
		next := &program[i]
		dst, column = pgtext.AppendVerbatim(dst, next.prefix), next.column
		switch {
		case next.format != nil && cells[column] != nil:
			dst = next.format(dst, cells[column])
		case next.format != nil:
			dst = pgtext.AppendVerbatim(dst, next.null)
		case next.isTrue != nil && next.isTrue(cells[column]):
			dst, column = runProgram(dst, next.ifTrue, cells)
		case next.isTrue != nil:
			dst, column = runProgram(dst, next.ifFalse, cells)
		}
		if dst == nil {
			break
		}
	}
	return dst, column
}

func (c *compiler) compileList(list *parse.ListNode, suffix string) (program []instruction) {
	text := ""
	for _, node := range listChildren(list) {
		if textNode, ok := node.(*parse.TextNode); ok {
			text += string(textNode.Text)
			continue
		}
		next, ok := c.compileNode(node)
		c.isUnsupported = c.isUnsupported || !ok
		next.prefix, text = newLiteral(text), ""
		program = append(program, next)
	}
	return append(program, instruction{prefix: newLiteral(text + suffix)})
}

func (c *compiler) compileNode(node parse.Node) (instruction, bool) {
	switch n := node.(type) {
	case *parse.ActionNode:
		if e, ok := c.matchPipeline(n.Pipe); ok {
			return c.compileExpression(e)
		}
	case *parse.IfNode:
		if e, ok := c.matchPipeline(n.Pipe); ok && e == (expression{column: e.column}) {
			return instruction{
				column: e.column, isTrue: newTruthTest(c.columns[e.column].Type),
				ifTrue: c.compileList(n.List, ""), ifFalse: c.compileList(n.ElseList, ""),
			}, true
		}
	}
	return instruction{}, false
}

func (c *compiler) compileExpression(e expression) (instruction, bool) {
	column := c.columns[e.column]
	if e.datePattern == "" {
		format, null := c.newQuotingFormatter(column.Type, e.quoting)
		return instruction{column: e.column, format: c.decorate(column.Type, format), null: null}, true
	}
	formatDate, err := newDateFormatter(column, e.datePattern)
	if err != nil {
		return instruction{}, false // the interpreter reports it
	}
	quote, null := c.newQuotingFormatter(record.Type{Kind: record.Text}, e.quoting)
	return instruction{column: e.column, format: chainFormatters(formatDate, quote), null: null}, true
}

func (c *compiler) matchPipeline(pipe *parse.PipeNode) (expression, bool) {
	if len(pipe.Decl) > 0 {
		return expression{}, false
	}
	e, ok := c.matchCommand(pipe.Cmds[0].Args)
	for _, command := range pipe.Cmds[1:] {
		ok = ok && e.applyFunction(command.Args)
	}
	return e, ok
}

// matchCommand matches a column, a parenthesized pipeline, or a function call on either.
func (c *compiler) matchCommand(args []parse.Node) (expression, bool) {
	if name, ok := matchIndexCall(args); ok {
		return expression{column: c.indexes[name]}, true
	}
	if last := len(args) - 1; last > 0 {
		e, ok := c.matchCommand(args[last:])
		ok = ok && e.applyFunction(args[:last])
		return e, ok
	}
	switch n := args[0].(type) {
	case *parse.FieldNode:
		return expression{column: c.indexes[n.Ident[0]]}, true
	case *parse.PipeNode:
		return c.matchPipeline(n)
	}
	return expression{}, false
}

// applyFunction adds a call, whose last argument is e, and reports whether an expression can represent it.
func (e *expression) applyFunction(call []parse.Node) bool {
	if e.quoting != "" {
		return false
	}
	if pattern, ok := matchDateCall(call); ok && len(call) == 2 && e.datePattern == "" {
		e.datePattern = pattern
		return true
	}
	e.quoting = call[0].String()
	return len(call) == 1 && (e.quoting == "json" || e.quoting == "csv" || e.quoting == "quote" || e.quoting == "html")
}

// newQuotingFormatter returns how the type is written through the named quoting function, or
// through none. The formatter is not safe for concurrent use.
func (t *Template) newQuotingFormatter(cellType record.Type, quoting string) (format pgtext.Formatter, null literal) {
	switch quoting {
	case "json":
		return newJSONFormat(cellType, t.useBase64).getFormatter(), newLiteral("null")
	case "csv", "quote":
		options := Delimited{IsCSV: true, Delimiter: ',', Null: t.null, UseBase64: t.useBase64}
		options.QuoteNumbers, options.QuoteOthers = quoting == "quote", quoting == "quote"
		fields := newFieldWriter(&dialect{Delimited: options}, false)
		return fields.newColumnFormat(record.Column{Type: cellType}).getFormatter(), newLiteral(t.null)
	case "html":
		create := func(cellType record.Type) pgtext.Formatter {
			return chainFormatters(newPlainFormat(cellType, t.useBase64).format, appendHTML)
		}
		return createFormatter(cellType, create), appendHTML(nil, []byte(t.null))
	}
	return newPlainFormatter(cellType, t.useBase64), newLiteral(t.null)
}

// createFormatter calls create for t or, if t is Dynamic, for the type of each cell.
func createFormatter(t record.Type, create func(record.Type) pgtext.Formatter) pgtext.Formatter {
	if t.Kind == record.Dynamic {
		return pgtext.NewDynamicFormatter(create)
	}
	return create(t)
}

// newDateFormatter returns the formatter of the date function. It is not safe for concurrent use.
func newDateFormatter(column record.Column, text string) (pgtext.Formatter, error) {
	if column.Kind == record.Array {
		return nil, newArrayDateError(column.Name)
	}
	pattern, err := parsePattern(rowOption, text, pgtext.GetDeclaredKind(column))
	if err != nil {
		return nil, err
	}
	return createFormatter(column.Type, pattern.NewFormatter), nil
}

// newTruthTest returns the condition of {{if}} for a type: NULL, false, zero, and empty text,
// bytes and arrays are false. It is not safe for concurrent use.
func newTruthTest(t record.Type) func(cell []byte) bool {
	var scratch []byte
	return func(cell []byte) bool {
		cellType := record.Type{Kind: t.Kind, TextEncoded: t.TextEncoded}
		if t.Kind == record.Dynamic && cell != nil {
			cellType.Kind, cell = pgtext.SplitDynamic(cell)
		}
		switch {
		case len(cell) == 0:
			return false
		case cellType.Kind == record.Bool:
			return string(cell) != "f"
		case cellType.Kind == record.Array:
			return string(cell) != "{}"
		case !cellType.Kind.IsNumber():
			return true
		}
		scratch = pgtext.GetFormatter(cellType)(scratch[:0], cell)
		for _, c := range scratch {
			if c != '0' && c != '.' && c != '-' {
				return true
			}
		}
		return false
	}
}
