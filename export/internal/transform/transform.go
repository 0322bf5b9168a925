// Package transform drops and masks the columns of rows, before any other stage sees them.
package transform

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"math"
	"sync"

	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

// An Action is what happens to a column. The zero value keeps it.
type Action uint8

// The actions.
const (
	Drop Action = iota + 1
	Null
	// Hash replaces a Text cell with its HMAC-SHA-256 in hexadecimal.
	Hash
)

const hashTextSize = 2 * sha256.Size

// A Transform rewrites batches. It is safe for concurrent use.
type Transform struct {
	actions     []Action // for each input column
	outputCount int
	hashCount   int
	hashers     sync.Pool // of *hasher
}

type hasher struct {
	hash.Hash
	sum [sha256.Size]byte
}

// New returns the transform that applies actions, by column name, and the
// resulting columns. The transform is nil if it would change nothing.
func New(columns []record.Column, actions map[string]Action, key []byte) (*Transform, []record.Column) {
	t := new(Transform)
	t.hashers.New = func() any { return &hasher{Hash: hmac.New(sha256.New, key)} }
	var output []record.Column
	isNeeded := false
	for _, column := range columns {
		action := actions[column.Name]
		t.actions, isNeeded = append(t.actions, action), isNeeded || action != 0
		if action == Hash {
			column.Type = record.Type{Kind: record.Text, ValidUTF8: true}
			t.hashCount++
		}
		if action != Drop {
			output = append(output, column)
		}
	}
	if !isNeeded {
		return nil, columns
	}
	t.outputCount = len(output)
	return t, output
}

// Apply takes ownership of batch and returns the transformed rows.
func (t *Transform) Apply(batch record.Batch) (record.Batch, error) {
	defer batch.Buffer.Release()
	h := t.hashers.Get().(*hasher)
	defer t.hashers.Put(h)
	buffer := pool.Get(len(batch.Data) + batch.RowCount*t.hashCount*hashTextSize)
	output := buffer.AvailableBuffer()
	for rows := batch.Data; len(rows) > 0; {
		var cells []byte
		cells, rows = record.CutRow(rows)
		if output = t.appendRow(output, cells, h); output == nil {
			buffer.Release()
			return record.Batch{}, record.ErrMalformedRow
		}
	}
	return record.Batch{Data: output, RowCount: batch.RowCount, Buffer: buffer}, nil
}

// appendRow returns nil if cells is malformed.
func (t *Transform) appendRow(output, cells []byte, h *hasher) []byte {
	start := len(output)
	output = binary.BigEndian.AppendUint16(append(output, 'D', 0, 0, 0, 0), uint16(t.outputCount))
	for _, action := range t.actions {
		cell, rest := record.CutCell(cells)
		switch {
		case rest == nil:
			return nil
		case action == Drop:
		case action == Null:
			output = binary.BigEndian.AppendUint32(output, math.MaxUint32)
		case action == Hash && cell != nil:
			h.Reset()
			h.Write(cell)
			output = hex.AppendEncode(binary.BigEndian.AppendUint32(output, hashTextSize), h.Sum(h.sum[:0]))
		default:
			output = append(output, cells[:len(cells)-len(rest)]...)
		}
		cells = rest
	}
	binary.BigEndian.PutUint32(output[start+1:], uint32(len(output)-start-1))
	return output
}
