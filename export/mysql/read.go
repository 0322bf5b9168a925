package mysql

import (
	"context"
	"errors"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// PrepareRead implements driver.Session.
func (s *session) PrepareRead(context.Context, []int, int) (driver.ReadFunc, error) {
	return s.readScans, nil
}

// readScans is the driver.ReadFunc.
func (s *session) readScans(ctx context.Context, reader int, queue driver.Queue) error {
	c := s.primary
	if reader > 0 {
		if reader > len(s.secondaries) || s.secondaries[reader-1].isClosed {
			s.request.Logger.Info("reader cannot join", "reader", reader,
				"reason", "a connection can only share the snapshot from its start")
			return nil
		}
		c = s.secondaries[reader-1]
	}
	for {
		scans := s.claimScans(c, queue)
		if len(scans) == 0 {
			return nil
		}
		if err := s.readBatch(ctx, c, queue, scans); err != nil {
			c.close() // immediately, since Close may have to wait for a blocked consumer
			return err
		}
	}
}

// A pendingScan is a scan in a connection's pipeline.
type pendingScan struct {
	driver.Scan
	table   *table
	isEmpty bool
	sql     string
	// statement is nil until it is prepared. isStarted is set if its fields have been read.
	statement *statement
	isStarted bool
	// hasWarningsQueued is set if the commands of a later scan follow, which would reset the warnings.
	hasWarningsQueued bool
}

// claimScans claims one large scan, or several small ones to be pipelined.
func (s *session) claimScans(c *connection, queue driver.Queue) (scans []*pendingScan) {
	for size := int64(0); size < partSize/2 && len(scans) < batchTableCount; {
		scan, ok := queue.Claim()
		if !ok {
			break
		}
		t := s.tables[scan.Table]
		scans = append(scans, &pendingScan{Scan: scan, table: t})
		if !t.relation.isTable || !c.isDirect || scan.Split != (driver.Split{}) {
			break
		}
		size += t.relation.size
	}
	return scans
}

// readBatch reads scans in two round trips. The connection is never interruptible
// while all of them are finished, since the engine then cancels ctx.
func (s *session) readBatch(ctx context.Context, c *connection, queue driver.Queue, scans []*pendingScan) error {
	if err := s.startScans(ctx, c, scans); err != nil {
		return err
	}
	for _, scan := range scans {
		err := driver.BuildRows(queue, scan.Scan, len(scan.table.scan.columns), func(builder *record.Builder) error {
			stop := c.interruptOnCancel(ctx)
			err := s.readScan(c, scan, builder)
			if !stop() {
				return context.Cause(ctx)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// startScans prepares the statements of scans, and queues their execution.
func (s *session) startScans(ctx context.Context, c *connection, scans []*pendingScan) error {
	defer c.interruptOnCancel(ctx)()
	first := scans[0]
	if c == s.primary && s.started == first.table {
		first.statement, first.isStarted, s.started = first.table.scan.running, true, nil
		return nil
	}
	if err := s.applySettings(c, first.table); err != nil {
		return err
	}
	var nonEmpty []*pendingScan
	for _, scan := range scans {
		conditions, isEmpty, err := scan.table.buildSplitConditions(c, scan.Split)
		if err != nil {
			return s.annotateError(scan.table, err)
		}
		scan.isEmpty = isEmpty
		if !isEmpty {
			scan.sql = scan.table.buildSQL(conditions)
			nonEmpty = append(nonEmpty, scan)
		}
	}
	for _, scan := range nonEmpty {
		c.queuePrepare(scan.sql)
	}
	for _, scan := range nonEmpty {
		prepared, err := c.readPrepared()
		if err != nil {
			return s.annotateError(scan.table, err)
		}
		scan.statement = prepared
	}
	for i, scan := range nonEmpty {
		c.queueExecute(scan.statement, scan.table.scan.params)
		scan.hasWarningsQueued = i+1 < len(nonEmpty)
		if scan.hasWarningsQueued {
			c.queueWarnings()
		}
	}
	return nil
}

func (s *session) readScan(c *connection, scan *pendingScan, builder *record.Builder) error {
	if scan.isEmpty {
		return nil
	}
	if !scan.isStarted {
		if err := c.readResultFields(scan.statement); err != nil {
			return err
		}
	}
	d, err := s.newDecoder(scan.statement.fields, scan.table.scan.columns, scan.table.scan.origins)
	if err != nil {
		return err
	}
	warningCount, err := c.decodeRows(d, builder)
	if err != nil {
		return annotateDecodeError(err, scan.Split)
	}
	if !scan.hasWarningsQueued {
		if warningCount == 0 {
			return nil
		}
		c.queueWarnings()
	}
	return s.reportWarnings(c, warningCount > 0)
}

func annotateDecodeError(err error, split driver.Split) error {
	if valueError, ok := errors.AsType[*driver.ValueError](err); ok && split != (driver.Split{}) {
		valueError.Reason += " (the row is counted from the start of its key range)"
	}
	if errors.Is(err, record.ErrMalformedRow) {
		return classifyTransportError(err)
	}
	return err
}
