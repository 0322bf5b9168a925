package parquet

import (
	"encoding/binary"
	"math/big"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// GetStatistics merges the statistics of the row groups.
func (f *file) GetStatistics() []driver.ColumnStatistics {
	result := make([]driver.ColumnStatistics, len(f.encoding.fields))
	for i, isUnbounded := range f.findUnboundedColumns() {
		field, statistics := &f.encoding.fields[i], &result[i]
		statistics.Type = field.getStorageType()
		order := field.physical.getLibraryType()
		isLess := func(a, b []byte) bool { return order.Compare(order.Kind().Value(a), order.Kind().Value(b)) < 0 }
		var minimum, maximum []byte
		for _, group := range f.rowGroups {
			c := &group.columns[i]
			statistics.NullCount += c.nullRowCount
			if c.minimum != nil && (minimum == nil || isLess(c.minimum, minimum)) {
				minimum = c.minimum
			}
			if c.maximum != nil && (maximum == nil || isLess(maximum, c.maximum)) {
				maximum = c.maximum
			}
		}
		if minimum != nil && !isUnbounded && !field.isList() {
			statistics.Minimum, statistics.Maximum = field.decodeBound(minimum), field.decodeBound(maximum)
		}
	}
	return result
}

// decodeBound returns a value in the plain encoding as a cell of the storage type.
func (t *leafType) decodeBound(plain []byte) []byte {
	var integer int64
	switch t.physical.getWidth() {
	case 4:
		integer = int64(parquet.Int32.Value(plain).Int32())
	case 8:
		integer = parquet.Int64.Value(plain).Int64()
	}
	switch kind := t.storage.Kind; kind {
	case record.Text, record.JSON, record.Bytes, record.UUID:
		return append([]byte{}, plain...)
	case record.Bool:
		return []byte{"ft"[plain[0]&1]}
	case record.Decimal:
		unscaled := big.NewInt(integer)
		if t.physical == int128Type {
			unscaled.SetInt64(int64(binary.BigEndian.Uint64(plain))).Lsh(unscaled, 64)
			unscaled.Add(unscaled, new(big.Int).SetBytes(plain[8:]))
		}
		divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.storage.Scale)), nil)
		return []byte(new(big.Rat).SetFrac(unscaled, divisor).FloatString(t.storage.Scale))
	default:
		return binary.BigEndian.AppendUint64(nil, uint64(integer-t.validRange.offset))[8-kind.GetWidth():]
	}
}
