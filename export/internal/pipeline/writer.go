package pipeline

import (
	"io"
	"runtime"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// An Output is where the rows of the input with the same index are written.
type Output struct {
	// Table identifies Encoding. Row numbers continue across consecutive outputs of one table.
	Table int
	// Name, if set, is attached to errors.
	Name     driver.TableName
	Encoding driver.Encoding
	// CreateFile opens a partition's file with the given index, counted from 0.
	CreateFile func(partition string, index int) (Sink, error)
	// MaxRows and MaxBytes, if not 0, limit each file.
	MaxRows, MaxBytes int64
	// OmitEmpty suppresses the file of an output that has no rows.
	OmitEmpty bool
	// EmptyError, if set, is returned for an output that has no rows.
	EmptyError error
	// OnProgress, if set, receives the rows written so far and the split being read.
	OnProgress func(rowCount int64, splitIndex int) error
	// OnFileEnd, if set, receives each file after its trailer has been written.
	OnFileEnd func(driver.File)
	// OnEnd, if set, is called after the output's last file has been closed.
	OnEnd func(rowCount int64) error
}

// A Sink receives the bytes of one file. Close is called only if the file is complete.
type Sink interface {
	io.Writer
	Close(rowCount int64) error
}

// A task is a group on its way through an encoder, or the end of an output.
type task struct {
	output     *Output
	partition  string
	splitIndex int
	group      record.Group // has no rows at the end of an output
	chunk      driver.Chunk
	err        error
	done       chan struct{}
}

func (t *task) release() {
	t.group.Release()
	if t.err == nil && t.chunk != nil {
		t.chunk.Release()
	}
	t.chunk, t.err = nil, nil
}

// An encoderCache holds one goroutine's encoder for the current table.
type encoderCache struct {
	table   int
	encoder driver.Encoder
}

func (c *encoderCache) encodeGroup(output *Output, group *record.Group) (driver.Chunk, error) {
	if c.encoder == nil || c.table != output.Table {
		c.table, c.encoder = output.Table, output.Encoding.NewEncoder()
	}
	return c.encoder.Encode(group)
}

// Write encodes the items of source on up to maxEncoders goroutines, and writes
// the files on the calling one. No goroutine outlives the call.
func Write(source Source, outputs []Output, maxEncoders int) (err error) {
	encoderCount := min(runtime.GOMAXPROCS(0), maxEncoders)
	g := newGrouper(source, outputs, encoderCount+2)
	var workers workerGroup
	for range encoderCount {
		workers.Go(func() { runEncoder(g, &workers) })
	}
	var files rollingWriter
	isComplete := false
	defer func() { // also after a panic in a sink or a callback
		if !isComplete {
			g.stop(err)
		}
		for t := range g.orderedTasks {
			<-t.done
			g.recycleTask(t)
		}
		workers.Wait()
		g.pending.Batch.Buffer.Release()
		files.abort()
		workers.forwardPanic()
	}()
	for t := range g.orderedTasks {
		if err := writeTask(g, &files, t); err != nil {
			return err
		}
	}
	isComplete = true
	return g.err
}

func writeTask(g *grouper, files *rollingWriter, t *task) error {
	<-t.done
	defer g.recycleTask(t)
	if t.err != nil {
		return driver.ToError(driver.ErrSource, t.err).WithTable(t.output.Name)
	}
	if err := files.writeTask(t); err != nil {
		return driver.ToError(driver.ErrDestination, err).WithTable(t.output.Name)
	}
	return nil
}

func runEncoder(g *grouper, workers *workerGroup) {
	var encoders encoderCache
	for t := g.takeTask(workers); t != nil; t = g.takeTask(workers) {
		if t.group.RowCount > 0 {
			t.err = workers.catchPanic(func() (err error) {
				t.chunk, err = encoders.encodeGroup(t.output, &t.group)
				return err
			})
		}
		if t.output.MaxBytes == 0 { // otherwise the writer may have to encode it again in halves
			t.group.Release()
		}
		t.done <- struct{}{}
	}
}
