package postgres

import (
	"context"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/socket"
)

// A scan is one statement that reads rows, with the statements around it.
type scan struct {
	statement
	// formats has the format code of each result column.
	formats []int16
	// size is an estimate of the bytes that the scan reads, or 0 if there is none.
	size int64
	// tableOID, if set, is the relation that the statement's FROM must resolve to.
	tableOID string
	// isQuery is set if the user's SQL, and not a locked table, names the relations.
	isQuery bool
	// settings is in effect for the whole scan. styles is applied only after the statement is
	// bound, so that its literals and parameters are parsed in the session's own styles.
	settings, styles override
	// checks run once the statement is planned, and finalChecks after its last row.
	checks, finalChecks []statement
}

// A stream runs pipelined scans. It uses the socket directly, so that the server's rows become batches without a copy.
type stream struct {
	buildScan func(driver.Scan) scan
	// afterScan follows each scan. After an error it is skipped, so that the later scans fail immediately.
	afterScan []statement
	notice    func(string)
	// windowSize is the total size of the outstanding scans below which another is claimed.
	windowSize int64
}

// maxOutstandingRequestSize is the most that is written while the server may be
// blocked on its own write. Any socket buffers that much.
const maxOutstandingRequestSize = 8 << 10

// getWindowSize returns a window that keeps the server busy for a round trip. It reads a split in about 5 ms.
func getWindowSize(roundTrip time.Duration) int64 {
	return splitSize * (2 + min(int64(roundTrip/(5*time.Millisecond)), 3))
}

// readScans claims scans from queue and runs them on c, until none is left.
func (s *stream) readScans(parent context.Context, c *connection, queue driver.Queue) error {
	p := &scanPipeline{stream: s, queue: queue, output: c.conn.Conn()}
	if err := p.claimScan(); err != nil || p.unsent == nil {
		return annotateError(err)
	}
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	err := c.withCancelRequest(ctx, func() error {
		if err := c.conn.SyncConn(context.Background()); err != nil {
			return err
		}
		input := socket.NewReader(c.conn.Conn())
		defer input.Restore()
		p.receiver = newReceiver(c.activity.Monitor(input), s.notice, cancel)
		defer p.receiver.release()
		isSynchronized := false // a panic in Notice leaves responses unread
		defer func() {
			if !isSynchronized {
				c.drop()
			}
		}()
		err := p.exchangeScans()
		isSynchronized = !p.receiver.isBroken
		return err
	})
	if err != nil {
		return c.annotateReadError(err)
	}
	// The last Finish may end ctx. Any earlier, that would send a needless cancel request.
	queue.Finish(p.lastIndex)
	return nil
}

// A pendingScan is a scan that has been claimed and not finished.
type pendingScan struct {
	index       int
	tableOID    string
	isQuery     bool
	size        int64
	requestSize int
}

// A scanPipeline is the state of one call of readScans.
type scanPipeline struct {
	*stream
	queue    driver.Queue
	output   io.Writer
	receiver *receiver

	// outstanding are the scans that have been sent, oldest first, with their total sizes.
	outstanding            []pendingScan
	outstandingSize        int64
	outstandingRequestSize int
	// unsent, if not nil, is the next scan, which is encoded in request.
	unsent          *pendingScan
	request, buffer []byte
	lastIndex       int
}

// exchangeScans sends and receives scans. It finishes all except the one with lastIndex.
func (p *scanPipeline) exchangeScans() error {
	err := p.sendScans()
	// After a failure the responses are still read, so that the connection remains usable.
	for len(p.outstanding) > 0 && !p.receiver.isBroken {
		oldest := p.outstanding[0]
		hadFailed := err != nil
		err = p.receiver.receiveScan(oldest.index, oldest.tableOID, p.queue, err)
		if !hadFailed && !oldest.isQuery {
			err = detectRename(err)
		}
		p.outstanding, p.lastIndex = p.outstanding[1:], oldest.index
		p.outstandingSize -= oldest.size
		p.outstandingRequestSize -= oldest.requestSize
		if err == nil {
			err = p.sendScans()
		}
		if err == nil && len(p.outstanding) > 0 {
			p.queue.Finish(oldest.index)
		}
	}
	return err
}

// sendScans claims and sends as many scans as the window and the socket's buffer allow.
func (p *scanPipeline) sendScans() (err error) {
	p.buffer = p.buffer[:0]
	for {
		if p.unsent == nil && p.outstandingSize < p.windowSize {
			err = p.claimScan()
		}
		isFull := len(p.outstanding) > 0 && p.outstandingRequestSize+len(p.request) > maxOutstandingRequestSize
		if p.unsent == nil || isFull {
			break
		}
		p.buffer, p.outstanding = append(p.buffer, p.request...), append(p.outstanding, *p.unsent)
		p.outstandingSize += p.unsent.size
		p.outstandingRequestSize += p.unsent.requestSize
		p.unsent = nil
	}
	if len(p.buffer) > 0 {
		// If the write fails so does the read, which first returns the server's reason for closing.
		_, _ = p.output.Write(p.buffer)
	}
	return err
}

// claimScan sets unsent, unless the queue is empty.
func (p *scanPipeline) claimScan() (err error) {
	claimed, ok := p.queue.Claim()
	if !ok {
		return nil
	}
	next := p.buildScan(claimed)
	if p.request, err = appendRequest(p.request[:0], &next, p.afterScan); err != nil {
		return err
	}
	p.unsent = &pendingScan{
		index: claimed.Index, tableOID: next.tableOID, isQuery: next.isQuery,
		size: next.size, requestSize: len(p.request),
	}
	if next.size == 0 {
		p.unsent.size = p.windowSize
	}
	return nil
}

// appendRequest appends the messages of one scan, through its Sync.
func appendRequest(request []byte, s *scan, afterScan []statement) (_ []byte, err error) {
	appendMessages := func(messages ...pgproto3.FrontendMessage) {
		for i := 0; i < len(messages) && err == nil; i++ {
			request, err = messages[i].Encode(request)
		}
	}
	appendBind := func(s statement, portal string, formats []int16) {
		values, typeOIDs := s.encodeParams()
		appendMessages(&pgproto3.Parse{Query: s.sql, ParameterOIDs: typeOIDs},
			&pgproto3.Bind{DestinationPortal: portal, Parameters: values, ResultFormatCodes: formats})
	}
	appendStatements := func(statements []statement) {
		for _, s := range statements {
			appendBind(s, "", nil)
			appendMessages(&pgproto3.Execute{})
		}
	}
	const portal = "millrace"
	appendStatements(s.settings.apply)
	appendBind(s.statement, portal, s.formats)
	if s.tableOID != "" {
		appendMessages(&pgproto3.Describe{ObjectType: 'P', Name: portal})
	}
	appendStatements(s.checks)
	appendStatements(s.styles.apply)
	appendMessages(&pgproto3.Execute{Portal: portal}, &pgproto3.Close{ObjectType: 'P', Name: portal})
	appendStatements(s.styles.restore)
	appendStatements(s.settings.restore)
	appendStatements(s.finalChecks)
	appendStatements(afterScan)
	appendMessages(&pgproto3.Sync{})
	return request, err
}
