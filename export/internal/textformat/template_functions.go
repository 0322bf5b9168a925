package textformat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"text/template"
	"unicode/utf8"

	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/internal/textenc"
)

// newTemplateFunctions returns the quoting and date functions, and replacements for those
// built-in functions that need the value of a field.
func newTemplateFunctions() template.FuncMap {
	isEqual := newComparison(0, 0)
	return template.FuncMap{
		"json":  formatJSON,
		"csv":   newCSVFunction("csv"),
		"quote": newCSVFunction("quote"),
		"date":  formatDate,
		"eq": func(a any, others ...any) (equal bool, err error) {
			for i := 0; i < len(others) && !equal && err == nil; i++ {
				equal, err = isEqual(a, others[i])
			}
			return equal, err
		},
		"ne": func(a, b any) (bool, error) {
			equal, err := isEqual(a, b)
			return !equal, err
		},
		"lt":    newComparison(-1, -1),
		"le":    newComparison(-1, 0),
		"gt":    newComparison(1, 1),
		"ge":    newComparison(0, 1),
		"len":   getLength,
		"slice": sliceText,
		"print": printValues,
	}
}

func printValues(values ...any) string {
	for i, value := range values {
		if f, ok := value.(field); ok && !f.getValue().getKind().IsNumber() {
			values[i] = f.getValue().String() // fmt.Sprint adds no space beside a string
		}
	}
	return fmt.Sprint(values...)
}

func formatJSON(value any) (string, error) {
	switch value := value.(type) {
	case field:
		return value.getValue().formatQuoted("json")
	case rowFields:
		members := make([]string, len(value))
		for name, f := range value {
			text, err := formatJSON(f)
			if err != nil {
				return "", err
			}
			members[f.(field).getValue().index] = string(textenc.AppendJSONString(nil, []byte(name))) + ":" + text
		}
		return "{" + strings.Join(members, ",") + "}", nil
	case string:
		if !utf8.ValidString(value) {
			return "", fmt.Errorf("%q is not valid UTF-8", value)
		}
		return string(textenc.AppendJSONString(nil, []byte(value))), nil
	}
	text, err := json.Marshal(value)
	return string(text), err
}

// newCSVFunction returns the function csv or quote.
func newCSVFunction(name string) func(any) (string, error) {
	appendField := appendQuoted
	if name == "csv" {
		appendField = newMinimalQuoter(',', "", false)
	}
	return func(value any) (string, error) {
		if f, ok := value.(field); ok {
			return f.getValue().formatQuoted(name)
		}
		return string(appendField(nil, fmt.Append(nil, value))), nil
	}
}

func formatDate(pattern string, value any) (field, error) {
	f, ok := value.(field)
	if !ok {
		return nil, fmt.Errorf("the last argument must be a column, not %v", value)
	}
	return f.getValue().formatDate(pattern)
}

func getLength(value any) (int, error) {
	if f, ok := value.(field); ok && f.getValue().elementColumn == nil && f.getValue().cell != nil {
		value = f.getValue().String()
	}
	switch reflected := reflect.ValueOf(value); reflected.Kind() {
	case reflect.Slice, reflect.String, reflect.Map:
		return reflected.Len(), nil
	}
	return 0, fmt.Errorf("%v has no length", value)
}

// sliceText slices by character indexes, which it clamps to the length of the text.
func sliceText(value any, start int, end ...int) string {
	text := []rune(fmt.Sprint(value))
	if len(end) > 0 {
		text = text[:min(max(end[0], 0), len(text))]
	}
	return string(text[min(max(start, 0), len(text)):])
}

// An operandClass groups the values that can be compared with each other.
type operandClass string

const (
	nullClass    operandClass = "NULL"
	numberClass  operandClass = "number"
	booleanClass operandClass = "boolean"
	textClass    operandClass = "text"
)

func classifyOperand(value any) (class operandClass, text string) {
	switch value := value.(type) {
	case nil:
		return nullClass, ""
	case bool:
		return booleanClass, strconv.FormatBool(value)[:1]
	case int, int64, float64:
		return numberClass, fmt.Sprint(value)
	case field:
		switch v := value.getValue(); {
		case v.cell == nil:
			return nullClass, ""
		case v.getKind().IsNumber():
			return numberClass, v.String()
		case v.getKind() == record.Bool:
			return booleanClass, v.String()
		}
	}
	return textClass, fmt.Sprint(value)
}

// newComparison returns a function that is true if the three-way comparison of its operands
// is from minOrder to maxOrder. NULL equals only NULL, and is neither less nor greater.
func newComparison(minOrder, maxOrder int) func(a, b any) (bool, error) {
	return func(a, b any) (bool, error) {
		classA, textA := classifyOperand(a)
		classB, textB := classifyOperand(b)
		order := strings.Compare(textA, textB)
		switch {
		case classA == nullClass || classB == nullClass:
			return classA == classB && minOrder == 0 && maxOrder == 0, nil
		case classA != classB:
			return false, fmt.Errorf("cannot compare the %s %q with the %s %q", classA, textA, classB, textB)
		case classA == numberClass:
			order = compareNumbers(textA, textB)
		}
		return minOrder <= order && order <= maxOrder, nil
	}
}

// compareNumbers is exact for decimals of any length. NaN is the greatest number, as in PostgreSQL.
func compareNumbers(a, b string) int {
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	if a == b || x != y {
		return -cmp.Compare(-x, -y)
	}
	exactX, isFiniteX := new(big.Rat).SetString(a)
	exactY, isFiniteY := new(big.Rat).SetString(b)
	if !isFiniteX || !isFiniteY {
		return 0
	}
	return exactX.Cmp(exactY)
}
