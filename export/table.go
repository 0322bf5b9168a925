package export

import (
	"cmp"
	"context"
	"slices"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/partition"
	"github.com/millrace/millrace/export/internal/pipeline"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/internal/transform"
)

// A table is a planned table or query.
type table struct {
	index     int
	name      TableName
	errorName TableName
	rules     *tableRules
	plan      *driver.Plan
	// transform applies exclusions and masks. It is nil if there are none.
	transform *transform.Transform
	// columns are those of the transformed rows.
	columns []record.Column
	// partitions is nil if the table is not partitioned.
	partitions *partition.Scheme
	encoding   driver.Encoding
}

func (t *table) wrapError(defaultClass, err error) error {
	if err == nil {
		return nil
	}
	return driver.ToError(defaultClass, err).WithTable(t.errorName)
}

// forEachPlan plans all tables, and calls use with each batch that the source plans together.
func (s *session) forEachPlan(ctx context.Context, use func([]*table) error) error {
	s.hasRead = true // split boundaries and fingerprints evaluate rows too
	for first := 0; first < len(s.names); {
		plans, err := s.source.Plan(ctx, first)
		if err != nil {
			return driver.ToError(ErrSource, err).WithTable(s.getErrorName(first))
		}
		tables := make([]*table, len(plans))
		for i, plan := range plans {
			tables[i] = s.newTable(first+i, plan)
			if err := cmp.Or(s.checkSchema(tables[i]), s.planPartitions(tables[i])); err != nil {
				return tables[i].wrapError(ErrUsage, err)
			}
		}
		if err := use(tables); err != nil {
			return err
		}
		first += len(plans)
	}
	return nil
}

func (s *session) newTable(index int, plan *driver.Plan) *table {
	t := &table{
		index:     index,
		name:      s.names[index],
		errorName: s.getErrorName(index),
		rules:     &s.rules[index],
		plan:      plan,
	}
	t.transform, t.columns = transform.New(plan.Columns, t.rules.getActions(), s.MaskKey)
	s.Logger.Info("planned table", "table", t.name.String(), "method", plan.Method, "splits", plan.Splits.Count)
	return t
}

func (s *session) planPartitions(t *table) (err error) {
	if len(t.rules.partitionKeys) == 0 {
		return nil
	}
	t.partitions, err = partition.NewScheme(t.rules.partitionKeys, t.columns, s.notify)
	if err == nil {
		_, t.partitions.RejectsEmpty = s.Format.(dataset.TableFormat)
	}
	return err
}

// getFileColumns returns the columns without those that only partition directories have.
func (t *table) getFileColumns() []record.Column {
	if t.partitions != nil {
		return t.partitions.FileColumns
	}
	return t.columns
}

// bindFormat sets t.encoding. binding has the fields that depend on the operation.
func (s *session) bindFormat(t *table, binding driver.Binding) (err error) {
	binding.Name, binding.Columns = t.name, t.getFileColumns()
	if binding.Notice == nil {
		binding.Notice = s.notify
	}
	binding.TimeZone = cmp.Or(t.plan.TimeZone, s.TimeZone)
	t.encoding, err = s.Format.Bind(binding)
	return t.wrapError(ErrUsage, err)
}

// getManifestTable returns the table's entry, without counts of rows and bytes.
func (t *table) getManifestTable() dataset.Table {
	entry := dataset.Table{
		Schema:      t.name.Schema,
		Name:        t.name.Name,
		RowSecurity: t.plan.RowSecurity,
		Rules:       t.rules.Rules,
	}
	fileColumns, typeNames := t.getFileColumns(), t.encoding.GetTypeNames()
	for _, column := range t.columns {
		recorded := dataset.Column{Name: column.Name, DatabaseType: column.DatabaseType, FormatType: "partition"}
		if len(fileColumns) > 0 && fileColumns[0].Name == column.Name {
			recorded.FormatType = typeNames[0]
			fileColumns, typeNames = fileColumns[1:], typeNames[1:]
		}
		entry.Columns = append(entry.Columns, recorded)
	}
	return entry
}

// newInput returns the pipeline's input for some of the table's splits.
func (t *table) newInput(splits driver.SplitList) pipeline.Input {
	input := pipeline.Input{Table: t.index, Name: t.errorName, Splits: splits}
	if t.transform != nil {
		input.Transform = t.transform.Apply
	}
	return input
}

// readInputs reads inputs, which belong to tables, and passes their rows to consume.
func (s *session) readInputs(
	ctx context.Context, tables []*table, inputs []pipeline.Input, consume func(pipeline.Source) error,
) error {
	scanCount, readerCount := 0, s.Jobs
	for _, input := range inputs {
		scanCount += input.Splits.Count
	}
	indexes := make([]int, len(tables))
	for i, t := range tables {
		indexes[i], readerCount = t.index, min(readerCount, t.plan.MaxReaders)
	}
	readerCount = max(1, min(readerCount, scanCount))
	read, err := s.source.PrepareRead(ctx, indexes, readerCount)
	if err != nil {
		return tables[0].wrapError(ErrSource, err)
	}
	plan := pipeline.ReadPlan{
		Inputs: inputs, Read: read, ReaderCount: readerCount, MaxRetries: s.Retries, Logger: s.Logger,
		OnReceive: func(ctx context.Context, size int) error {
			s.watchdog.hasProgressed.Store(true)
			return s.limiter.waitForBytes(ctx, size)
		},
	}
	s.isReading.Store(true)
	defer s.isReading.Store(false)
	return pipeline.Read(ctx, plan, consume)
}

// readTables reads every split of tables, as one input each.
func (s *session) readTables(ctx context.Context, tables []*table, consume func(pipeline.Source) error) error {
	inputs := make([]pipeline.Input, len(tables))
	for i, t := range tables {
		inputs[i] = t.newInput(t.plan.Splits)
	}
	return s.readInputs(ctx, tables, inputs, consume)
}

// newTableOutput returns an output with the fields that do not depend on the operation.
func (s *session) newTableOutput(t *table) pipeline.Output {
	return pipeline.Output{
		Table: t.index, Name: t.errorName, Encoding: t.encoding, MaxRows: s.MaxRows, MaxBytes: s.MaxFileSize,
	}
}

// writeOutputs partitions, encodes and writes the rows of source. tables has the table of each output.
func (s *session) writeOutputs(source pipeline.Source, tables []*table, outputs []pipeline.Output) error {
	if len(s.PartitionBy) > 0 {
		schemes, names := make([]*partition.Scheme, len(tables)), make([]TableName, len(tables))
		for i, t := range tables {
			schemes[i], names[i] = t.partitions, t.errorName
		}
		partitioner := pipeline.NewPartitioner(source, schemes, names, pipeline.DefaultPartitionLimits)
		defer partitioner.Release()
		source = partitioner
	}
	return pipeline.Write(source, outputs, max(s.Jobs, 4))
}

// groupTables divides tables into runs of consecutive ones that can be read together.
func groupTables(tables []*table) (groups [][]*table) {
	for len(tables) > 0 {
		first := tables[0]
		length := slices.IndexFunc(tables, func(t *table) bool {
			return (t.plan.MaxReaders > 1) != (first.plan.MaxReaders > 1)
		})
		if length < 0 {
			length = len(tables)
		}
		groups, tables = append(groups, tables[:length]), tables[length:]
	}
	return groups
}
