package export

import (
	"io"
	"sync/atomic"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pipeline"
)

// A container writes several tables as the sections of one file.
type container struct {
	format     driver.ContainerFormat
	createFile func(dataset.FileSpec) (pipeline.Sink, error)

	sink      pipeline.Sink
	file      driver.Container // nil before the first table and after close
	byteCount atomic.Int64
}

// redirectOutput makes output write a section instead of a file.
func (c *container) redirectOutput(output *pipeline.Output) {
	output.Encoding = sectionEncoding{Encoding: output.Encoding, container: c}
	output.CreateFile = func(string, int) (pipeline.Sink, error) { return &streamSink{Writer: io.Discard}, nil }
}

type sectionEncoding struct {
	driver.Encoding
	container *container
}

func (e sectionEncoding) NewFile(io.Writer) (driver.File, error) {
	c := e.container
	if c.file == nil {
		sink, err := c.createFile(dataset.FileSpec{})
		if err != nil {
			return nil, err
		}
		c.sink = countingSink{Sink: sink, byteCount: &c.byteCount}
		file, err := c.format.NewContainer(c.sink)
		if err != nil {
			return nil, err
		}
		c.file = file
	}
	return c.file.AddTable(e.Encoding)
}

func (c *container) close(rowCount int64) error {
	file := c.file
	c.file = nil
	if err := file.Close(); err != nil {
		return err
	}
	return c.sink.Close(rowCount)
}

func (c *container) abort() {
	if c.file != nil {
		c.file.Abort()
	}
}
