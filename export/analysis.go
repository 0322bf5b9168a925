package export

import (
	"context"
	"errors"
	"slices"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pipeline"
	"github.com/millrace/millrace/export/internal/record"
)

// getAnalyzer returns the table's analyzer, or nil if its encoding needs no analysis.
func (t *table) getAnalyzer() driver.Analyzer {
	if analyzer, ok := t.encoding.(driver.Analyzer); ok && analyzer.NeedsAnalysis() {
		return analyzer
	}
	return nil
}

// An analysis passes the rows of some tables to the analyzers of their encodings.
type analysis struct {
	tables       []*table
	analyzers    []driver.Analyzer // nil once a table's analysis has ended
	pendingCount int
}

var errAnalysisComplete = errors.New("no analyzer needs more rows")

func newAnalysis(tables []*table) *analysis {
	a := &analysis{tables: tables, analyzers: make([]driver.Analyzer, len(tables))}
	for i, t := range tables {
		if a.analyzers[i] = t.getAnalyzer(); a.analyzers[i] != nil {
			a.pendingCount++
		}
	}
	return a
}

// analyzeItem returns errAnalysisComplete after the last item that is needed.
func (a *analysis) analyzeItem(item pipeline.Item) (err error) {
	analyzer := a.analyzers[item.Input]
	if analyzer == nil {
		return nil
	}
	needsMore := false
	if !item.IsEnd() {
		needsMore, err = analyzeBatch(analyzer, a.tables[item.Input], item.Batch)
	}
	if err == nil && !needsMore {
		a.analyzers[item.Input] = nil
		a.pendingCount--
		err = analyzer.EndAnalysis()
	}
	if err == nil && a.pendingCount == 0 {
		return errAnalysisComplete
	}
	return a.tables[item.Input].wrapError(ErrSource, err)
}

// analyzeBatch passes analyzer the columns of a borrowed batch that t's files have.
func analyzeBatch(analyzer driver.Analyzer, t *table, batch record.Batch) (needsMore bool, err error) {
	if t.partitions != nil {
		if batch, err = t.partitions.ProjectBatch(record.CopyBatch(batch.Data, batch.RowCount)); err != nil {
			return false, err
		}
		defer batch.Buffer.Release()
	}
	return analyzer.Analyze(batch)
}

// readAnalyzed is readTables, after any analysis that the encodings need. The
// analyzed rows are replayed if they fit in memory or cannot be read again.
func (s *session) readAnalyzed(ctx context.Context, tables []*table, consume func(pipeline.Source) error) error {
	a := newAnalysis(tables)
	if a.pendingCount == 0 {
		return s.readTables(ctx, tables, consume)
	}
	canReread := !slices.ContainsFunc(tables, func(t *table) bool { return t.plan.IsSingleUse })
	isRecording := true
	err := s.readTables(ctx, tables, func(source pipeline.Source) error {
		replay := pipeline.NewReplay(source)
		defer replay.Release()
		err := pipeline.Drain(source, func(item pipeline.Item) error {
			if isRecording && canReread && replay.IsMemoryFull() {
				s.Logger.Info("reading twice, because column types depend on the values")
				isRecording = false
				replay.Release()
			}
			if isRecording {
				if err := replay.RecordItem(item); err != nil {
					return err
				}
			}
			// The session cannot be used after an interrupted read, so the rest is read anyway.
			if err := a.analyzeItem(item); isRecording || !errors.Is(err, errAnalysisComplete) {
				return err
			}
			return nil
		})
		if errors.Is(err, errAnalysisComplete) {
			return consume(replay)
		}
		return err
	})
	if err != nil || isRecording {
		return err
	}
	return s.readTables(ctx, tables, consume)
}

// analyzeTable completes the analysis that t's encoding needs, if any, in a pass of its own.
func (s *session) analyzeTable(ctx context.Context, t *table) error {
	a := newAnalysis([]*table{t})
	if a.pendingCount == 0 {
		return nil
	}
	return s.readTables(ctx, a.tables, func(source pipeline.Source) error {
		return pipeline.Drain(source, func(item pipeline.Item) error {
			if err := a.analyzeItem(item); !errors.Is(err, errAnalysisComplete) {
				return err
			}
			return nil
		})
	})
}
