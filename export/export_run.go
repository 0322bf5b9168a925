package export

import (
	"context"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pipeline"
	"github.com/millrace/millrace/export/internal/record"
)

// An exportRun writes all tables of a session.
type exportRun struct {
	*session
	createFile func(dataset.FileSpec) (pipeline.Sink, error)
	// isContainer is set if all tables share one file, and needsHashes if there is a manifest.
	isContainer, needsHashes bool

	container *container
	manifest  *dataset.Manifest
}

// exportTables writes all tables, and closes the source.
func (r *exportRun) exportTables(ctx context.Context) (*dataset.Manifest, error) {
	r.manifest = r.newManifest()
	if r.isContainer {
		r.container = &container{format: r.Format.(driver.ContainerFormat), createFile: r.createFile}
		defer r.container.abort()
	}
	if err := r.forEachPlan(ctx, func(tables []*table) error { return r.exportPlanned(ctx, tables) }); err != nil {
		return nil, err
	}
	if err := r.checkNotEmpty(r.manifest.Rows); err != nil {
		return nil, err
	}
	r.close()
	if err := context.Cause(ctx); err != nil || !r.isContainer {
		return r.manifest, err
	}
	err := r.container.close(r.manifest.Rows)
	r.manifest.Bytes = r.container.byteCount.Load()
	return r.manifest, driver.Classify(ErrDestination, err)
}

func (r *exportRun) exportPlanned(ctx context.Context, tables []*table) error {
	for _, t := range tables {
		if err := r.bindFormat(t, driver.Binding{}); err != nil {
			return err
		}
	}
	for _, group := range groupTables(tables) {
		err := r.readAnalyzed(ctx, group, func(source pipeline.Source) error { return r.writeGroup(source, group) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *exportRun) writeGroup(source pipeline.Source, tables []*table) error {
	hashes, outputs := make([]record.ContentHash, len(tables)), make([]pipeline.Output, len(tables))
	for i, t := range tables {
		outputs[i] = r.newOutput(t, &hashes[i])
	}
	if r.needsHashes {
		source = pipeline.Filter(source, func(item *pipeline.Item) error {
			hashes[item.Input].AddBatch(item.Batch)
			return nil
		})
	}
	return r.writeOutputs(source, tables, outputs)
}

func (r *exportRun) newOutput(t *table, hash *record.ContentHash) pipeline.Output {
	progress := r.newProgressTracker(t)
	output := r.newTableOutput(t)
	output.EmptyError = r.getEmptyError()
	output.CreateFile = func(partition string, index int) (pipeline.Sink, error) {
		sink, err := r.createFile(dataset.FileSpec{Table: t.index, Partition: partition, Index: index})
		return countingSink{Sink: sink, byteCount: &progress.byteCount}, err
	}
	output.OnProgress = func(rowCount int64, splitIndex int) error {
		progress.reportRows(rowCount, splitIndex, t.plan.Splits.Count)
		return nil
	}
	output.OnEnd = func(rowCount int64) error {
		entry := t.getManifestTable()
		entry.Rows, entry.Bytes, entry.ContentHash = rowCount, progress.byteCount.Load(), hash.String()
		r.manifest.AddTable(entry)
		progress.reportEnd(rowCount)
		return nil
	}
	if r.container != nil {
		r.container.redirectOutput(&output)
	}
	return output
}
