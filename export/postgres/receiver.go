package postgres

import (
	"cmp"
	"encoding/binary"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

// A receiver reads the server's messages into pooled blocks, and sends each run of rows as a batch, in place.
type receiver struct {
	input  io.Reader
	notice func(string)
	// cancel stops the server's work after a failure on the client's side.
	cancel func()
	// isBroken is set once the position in the message stream is lost.
	isBroken bool

	block *pool.Buffer
	data  []byte // the filled prefix of block's capacity
	// data[rowsStart:rowsEnd] has the batch's rows, and data[offset:] has not been parsed.
	rowsStart, rowsEnd, offset int
	rowCount                   int
	blockCount                 int
}

const (
	messageHeaderSize = 5
	// maxMessageSize exceeds the server's own limit of 1 GiB.
	maxMessageSize = 1<<30 + 1<<20
	// The first smallBlockCount blocks are small, so that a small table is encoded
	// as it arrives, in memory that is reused before more is touched.
	smallBlockSize, smallBlockCount = 32 << 10, 32
)

func newReceiver(input io.Reader, notice func(string), cancel func()) *receiver {
	block := pool.Get(smallBlockSize)
	return &receiver{input: input, notice: notice, cancel: cancel, block: block, data: block.AvailableBuffer()}
}

func (r *receiver) release() { r.block.Release() }

// receiveScan reads the response to one request, and sends its rows to queue. If
// failure is set, or once the server or the queue fails, it discards them.
// tableOID is the relation that a row description must refer to.
func (r *receiver) receiveScan(scanIndex int, tableOID string, queue driver.Queue, failure error) error {
	recordFailure := func(err error) {
		if failure == nil && err != nil {
			failure = err
			r.cancel()
		}
	}
	sendBatch := func(batch record.Batch) {
		if batch.RowCount > 0 && failure == nil {
			recordFailure(queue.Send(scanIndex, batch))
		} else {
			batch.Buffer.Release()
		}
	}
	for {
		size := r.takeRows()
		if size < messageHeaderSize || size > maxMessageSize {
			r.isBroken = true
			return cmp.Or(failure, record.ErrMalformedRow)
		}
		if len(r.data)-r.offset < size {
			if r.offset+size > cap(r.data) {
				sendBatch(r.replaceBlock(size))
			}
			n, err := r.input.Read(r.data[len(r.data):cap(r.data)])
			r.data = r.data[:len(r.data)+n]
			if n == 0 && err != nil {
				r.isBroken = true
				return cmp.Or(failure, err)
			}
			continue
		}
		messageType, body := r.data[r.offset], r.data[r.offset+messageHeaderSize:r.offset+size]
		r.offset += size
		switch messageType {
		case 'E':
			failure = cmp.Or(failure, parseServerError(body))
		case 'T':
			recordFailure(checkDescription(body, tableOID))
		case 'N':
			var notice pgproto3.NoticeResponse
			if notice.Decode(body) == nil {
				r.notice("server " + notice.Severity + ": " + notice.Message)
			}
		case 'Z':
			if r.rowCount > 0 {
				sendBatch(r.takeLastBatch())
			}
			return failure
		case '1', '2', '3', 'C', 'n', 'S', 'A': // acknowledgements, notifications, and settings that are rolled back
		default:
			r.isBroken = true
			return cmp.Or(failure, record.ErrMalformedRow)
		}
	}
}

// checkDescription fails if a statement resolved its table's name to a relation other than tableOID.
func checkDescription(body []byte, tableOID string) error {
	var description pgproto3.RowDescription
	if err := description.Decode(body); err != nil {
		return err
	}
	for _, field := range description.Fields {
		if field.TableOID != 0 && isOtherRelation(field.TableOID, tableOID) {
			return newCheckError(messageRenamed)
		}
	}
	return nil
}

// takeRows adds the complete rows at offset to the batch. It returns the size of
// the next message, or of a header if that is incomplete.
func (r *receiver) takeRows() (size int) {
	rest, rowCount := r.data[r.offset:], 0
	for size = messageHeaderSize; len(rest) >= messageHeaderSize; size = messageHeaderSize {
		size = 1 + int(binary.BigEndian.Uint32(rest[1:]))
		if rest[0] != 'D' || size > len(rest) || size < record.RowHeaderSize {
			break
		}
		rest = rest[size:]
		rowCount++
	}
	if r.rowCount == 0 {
		r.rowsStart, r.rowsEnd = r.offset, r.offset
	}
	rows := r.data[r.offset : len(r.data)-len(rest)]
	if r.rowsEnd != r.offset { // close the gap that a notice left
		copy(r.data[r.rowsEnd:], rows)
	}
	r.rowsEnd += len(rows)
	r.offset += len(rows)
	r.rowCount += rowCount
	return size
}

// takeLastBatch returns the remaining rows of a scan. If they are few, they are
// copied, so that each small table does not occupy a block of the memory budget.
func (r *receiver) takeLastBatch() record.Batch {
	if r.rowsEnd-r.rowsStart > cap(r.data)/2 {
		return r.replaceBlock(0)
	}
	batch := record.CopyBatch(r.data[r.rowsStart:r.rowsEnd], r.rowCount)
	r.rowCount = 0
	return batch
}

// replaceBlock moves the unparsed data to a new block with capacity for a message
// of messageSize, and returns the previous block as a batch.
func (r *receiver) replaceBlock(messageSize int) record.Batch {
	batch := record.Batch{Data: r.data[r.rowsStart:r.rowsEnd], RowCount: r.rowCount, Buffer: r.block}
	rest := r.data[r.offset:]
	size := record.BatchSize
	r.blockCount++
	if r.blockCount < smallBlockCount {
		size = smallBlockSize
	}
	r.block = pool.Get(max(size, messageSize, len(rest)))
	r.data = append(r.block.AvailableBuffer(), rest...)
	r.rowsStart, r.rowsEnd, r.offset, r.rowCount = 0, 0, 0, 0
	return batch
}

func parseServerError(body []byte) error {
	var response pgproto3.ErrorResponse
	if err := response.Decode(body); err != nil {
		return err
	}
	return pgconn.ErrorResponseToPgError(&response)
}
