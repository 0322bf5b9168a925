package export

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/export/internal/pipeline"
)

const progressInterval = 100 * time.Millisecond

// A progressTracker reports the progress of one table.
type progressTracker struct {
	session   *session
	table     *table
	byteCount atomic.Int64 // a compressor may write from its own goroutine
	lastTime  time.Time
}

func (s *session) newProgressTracker(t *table) *progressTracker {
	return &progressTracker{session: s, table: t, lastTime: time.Now()}
}

// reportRows reports rowCount rows, which end in the given split of splitCount, unless it is too soon.
func (p *progressTracker) reportRows(rowCount int64, splitIndex, splitCount int) {
	p.session.watchdog.hasProgressed.Store(true)
	if p.session.Progress == nil || time.Since(p.lastTime) < progressInterval {
		return
	}
	p.lastTime = time.Now()
	// The count of splits is exact, and the database's count of rows an estimate.
	fraction := -1.0
	if splitCount >= 8 {
		fraction = float64(splitIndex) / float64(splitCount)
	} else if estimate := p.table.plan.EstimatedRows; rowCount < estimate {
		fraction = float64(rowCount) / float64(estimate)
	}
	p.session.Progress(Progress{Table: p.table.name, Rows: rowCount, Bytes: p.byteCount.Load(), Fraction: fraction})
}

func (p *progressTracker) reportEnd(rowCount int64) {
	if p.session.Progress != nil {
		p.session.Progress(Progress{Table: p.table.name, Rows: rowCount, Bytes: p.byteCount.Load(), Fraction: 1})
	}
}

// A countingSink counts the bytes written to a sink, and turns a short write into an error.
type countingSink struct {
	pipeline.Sink
	byteCount *atomic.Int64
}

func (c countingSink) Write(p []byte) (int, error) {
	n, err := c.Sink.Write(p)
	c.byteCount.Add(int64(n))
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return n, err
}
