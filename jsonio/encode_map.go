package jsonio

import (
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/textenc"
)

// maxPooledMapLength is the most entries for which a mapSortBuffer is reused.
const maxPooledMapLength = 1 << 12

// A mapSortBuffer holds a copy of a map's entries, so that they can be sorted without allocating.
type mapSortBuffer struct {
	key     reflect.Value // a variable of the key type
	values  reflect.Value // a slice of the element type
	entries []mapEntry
}

type mapEntry struct {
	key        string
	valueIndex int
}

// load copies and sorts the entries of m. It reports false if a key is not valid
// UTF-8, since the order of such keys depends on their replacement characters.
func (b *mapSortBuffer) load(m reflect.Value) bool {
	if !b.key.IsValid() {
		b.key = reflect.New(m.Type().Key()).Elem()
		b.values = reflect.New(reflect.SliceOf(m.Type().Elem())).Elem()
	}
	b.values.Grow(m.Len())
	b.values.SetLen(m.Len())
	for iterator := m.MapRange(); iterator.Next(); {
		b.key.SetIterKey(iterator)
		if !utf8.ValidString(b.key.String()) {
			return false
		}
		b.values.Index(len(b.entries)).SetIterValue(iterator)
		b.entries = append(b.entries, mapEntry{key: b.key.String(), valueIndex: len(b.entries)})
	}
	slices.SortFunc(b.entries, func(x, y mapEntry) int { return strings.Compare(x.key, y.key) })
	return true
}

// reset drops every reference to the map's contents.
func (b *mapSortBuffer) reset() {
	b.key.SetZero()
	b.values.Clear()
	b.values.SetLen(0)
	clear(b.entries)
	b.entries = b.entries[:0]
}

func (p *plan) appendMap(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	buffer := p.sortBuffers.Get()
	if !buffer.load(v) {
		return p.appendDelegated(dst, v)
	}
	dst = append(dst, '{')
	for i, entry := range buffer.entries {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(textenc.AppendHTMLSafeJSONString(dst, entry.key), ':')
		var err error
		dst, err = p.element.appendValue(dst, buffer.values.Index(entry.valueIndex), depth)
		if err != nil {
			return nil, err
		}
	}
	if len(buffer.entries) <= maxPooledMapLength {
		buffer.reset()
		p.sortBuffers.Put(buffer)
	}
	return append(dst, '}'), nil
}
