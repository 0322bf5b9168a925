package record

import (
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// A ContentHash identifies a multiset of rows. It does not depend on their order
// or on batch boundaries, and the hash of a union is the sum of the parts' hashes.
type ContentHash struct {
	rowCount, sum uint64
}

// AddBatch adds the rows of batch.
func (h *ContentHash) AddBatch(batch Batch) {
	h.rowCount += uint64(batch.RowCount)
	for rows := batch.Data; len(rows) > 0; {
		var cells []byte
		cells, rows = CutRow(rows)
		h.sum += xxhash.Sum64(cells)
	}
}

// Reset removes all rows.
func (h *ContentHash) Reset() { *h = ContentHash{} }

// AddHash adds the rows of the hash whose String is text.
func (h *ContentHash) AddHash(text string) {
	var other ContentHash
	_, _ = fmt.Sscanf(text, "%d:%x", &other.rowCount, &other.sum) // a malformed hash only fails to match
	h.rowCount += other.rowCount
	h.sum += other.sum
}

func (h ContentHash) String() string { return fmt.Sprintf("%d:%016x", h.rowCount, h.sum) }
