package record

import "bytes"

// ArrayToken is a lexical element of an array literal.
type ArrayToken uint8

// The tokens. ArrayEnd and ArrayMalformed repeat on every later call.
const (
	ArrayOpen    ArrayToken = iota // the start of a dimension
	ArrayClose                     // the end of a dimension
	ArrayNull                      // a NULL element
	ArrayElement                   // any other element
	ArrayEnd
	ArrayMalformed
)

// An ArrayScanner tokenizes a PostgreSQL array literal, such as
// {{1,NULL},{"a \"b\"",c}} or [0:1]={5,6}. Reuse one to keep its scratch buffer.
type ArrayScanner struct {
	rest       []byte
	delimiter  byte
	depth      int
	hasStarted bool
	scratch    []byte
}

// Reset starts scanning literal, and reports whether it has explicit bounds,
// which the server prints only if a dimension does not start at 1.
func (s *ArrayScanner) Reset(literal []byte, delimiter byte) (hasBounds bool) {
	hasBounds = len(literal) > 0 && literal[0] == '['
	if hasBounds {
		literal = literal[bytes.IndexByte(literal, '=')+1:]
	}
	s.rest, s.delimiter, s.depth, s.hasStarted = literal, delimiter, 0, false
	return hasBounds
}

// Next returns the next token. An element's text is borrowed until the next call.
func (s *ArrayScanner) Next() (ArrayToken, []byte) {
	if s.depth > 0 && len(s.rest) > 0 && s.rest[0] == s.delimiter {
		s.rest = s.rest[1:]
	}
	isClosed := s.hasStarted && s.depth == 0
	switch {
	case isClosed && len(s.rest) == 0:
		return ArrayEnd, nil
	case isClosed || len(s.rest) == 0 || s.depth == 0 && s.rest[0] != '{':
		return ArrayMalformed, nil
	}
	switch s.rest[0] {
	case '{':
		s.rest, s.depth, s.hasStarted = s.rest[1:], s.depth+1, true
		return ArrayOpen, nil
	case '}':
		s.rest, s.depth = s.rest[1:], s.depth-1
		return ArrayClose, nil
	case '"':
		return s.scanQuoted()
	}
	n := 0
	for n < len(s.rest) && s.rest[n] != s.delimiter && s.rest[n] != '}' {
		n++
	}
	element := s.rest[:n]
	s.rest = s.rest[n:]
	if string(element) == "NULL" {
		return ArrayNull, nil
	}
	return ArrayElement, element
}

func (s *ArrayScanner) scanQuoted() (ArrayToken, []byte) {
	s.scratch = s.scratch[:0]
	start := 1
	for i := 1; i < len(s.rest); i++ {
		switch s.rest[i] {
		case '\\':
			s.scratch = append(s.scratch, s.rest[start:i]...)
			i++
			start = i
		case '"':
			element := s.rest[start:i]
			if start > 1 {
				s.scratch = append(s.scratch, element...)
				element = s.scratch
			}
			s.rest = s.rest[i+1:]
			return ArrayElement, element
		}
	}
	s.rest = nil
	return ArrayMalformed, nil
}
