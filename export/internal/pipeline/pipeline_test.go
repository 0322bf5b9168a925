package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/partition"
	"github.com/millrace/millrace/export/internal/pipeline"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

var errInjected = errors.New("injected")

// A scanFunc produces the rows of one scan. sendRow sends each row as a batch of its own.
type scanFunc func(ctx context.Context, reader int, scan driver.Scan, sendRow func(cells ...string) error) error

// newPlan returns a plan with an input for each of splitCounts.
func newPlan(readerCount int, splitCounts []int, columnCount int, scanRows scanFunc) pipeline.ReadPlan {
	plan := pipeline.ReadPlan{ReaderCount: readerCount, Logger: slog.New(slog.DiscardHandler)}
	for table, count := range splitCounts {
		splits := driver.SplitList{
			Count: count,
			Get:   func(i int) driver.Split { return driver.Split{Start: strconv.Itoa(i)} },
		}
		name := driver.TableName{Name: fmt.Sprint("t", table)}
		plan.Inputs = append(plan.Inputs, pipeline.Input{Table: table, Name: name, Splits: splits})
	}
	plan.Read = func(ctx context.Context, reader int, queue driver.Queue) error {
		for scan, ok := queue.Claim(); ok; scan, ok = queue.Claim() {
			err := driver.BuildRows(queue, scan, columnCount, func(builder *record.Builder) error {
				return scanRows(ctx, reader, scan, func(cells ...string) error {
					return errors.Join(exporttest.AddRow(builder, cells...), builder.Flush())
				})
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	return plan
}

// A fileLog records the files of a pipeline as "table/partition/index:line,line".
type fileLog struct {
	files []string
	// onWrite, if set, is called before each write.
	onWrite func() error
}

type loggedFile struct {
	strings.Builder
	log  *fileLog
	name string
}

func (f *loggedFile) Write(p []byte) (int, error) {
	if f.log.onWrite != nil {
		if err := f.log.onWrite(); err != nil {
			return 0, err
		}
	}
	return f.Builder.Write(p)
}

func (f *loggedFile) Close(int64) error {
	f.log.files = append(f.log.files, f.name+":"+strings.Join(strings.Fields(f.String()), ","))
	return nil
}

// newOutputs returns outputs of one text column, with the limits of template.
func (l *fileLog) newOutputs(t testing.TB, count int, template pipeline.Output) []pipeline.Output {
	outputs := slices.Repeat([]pipeline.Output{template}, count)
	for table := range outputs {
		encoding, err := export.CSV{NoHeader: true}.Bind(driver.Binding{Columns: make([]record.Column, 1)})
		exporttest.RequireNoError(t, err)
		outputs[table].Table, outputs[table].Encoding = table, encoding
		outputs[table].CreateFile = func(partition string, index int) (pipeline.Sink, error) {
			return &loggedFile{log: l, name: fmt.Sprintf("%d/%s/%d", table, partition, index)}, nil
		}
	}
	return outputs
}

func (l *fileLog) runPipeline(t *testing.T, plan pipeline.ReadPlan, template pipeline.Output) error {
	return pipeline.Read(t.Context(), plan, func(source pipeline.Source) error {
		return pipeline.Write(source, l.newOutputs(t, len(plan.Inputs), template), 4)
	})
}

func (l *fileLog) String() string { return strings.Join(l.files, " ") }

// sendTwoRows sends rows such as 3a and 3b, after delays that decrease with the scan's index.
func sendTwoRows(_ context.Context, _ int, scan driver.Scan, sendRow func(...string) error) error {
	for _, suffix := range []string{"a", "b"} {
		time.Sleep(time.Hour / time.Duration(1+scan.Index))
		if err := sendRow(scan.Split.Start + suffix); err != nil {
			return err
		}
	}
	return nil
}

func TestPipeline_OrdersRowsAndRollsFiles(t *testing.T) {
	for name, c := range map[string]struct {
		template pipeline.Output
		expected string
	}{
		"default":   {pipeline.Output{}, "0//0:0a,0b,1a,1b 1//0: 2//0:0a,0b"},
		"OmitEmpty": {pipeline.Output{OmitEmpty: true}, "0//0:0a,0b,1a,1b 2//0:0a,0b"},
		"MaxRows":   {pipeline.Output{MaxRows: 3}, "0//0:0a,0b,1a 0//1:1b 1//0: 2//0:0a,0b"},
		"MaxBytes":  {pipeline.Output{MaxBytes: 7}, "0//0:0a,0b 0//1:1a,1b 1//0: 2//0:0a,0b"},
	} {
		t.Run(name, func(t *testing.T) {
			pool.CheckLeaks(t)
			for _, readerCount := range []int{1, 3} {
				synctest.Test(t, func(t *testing.T) {
					var log fileLog
					plan := newPlan(readerCount, []int{2, 0, 1}, 1, sendTwoRows)
					exporttest.RequireNoError(t, log.runPipeline(t, plan, c.template))
					exporttest.AssertEqual(t, log.String(), c.expected)
				})
			}
		})
	}
}

func TestPipeline_ReadsTablesConcurrently(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		plan := newPlan(
			4,
			slices.Repeat([]int{1}, 8),
			1,
			func(context.Context, int, driver.Scan, func(...string) error) error {
				time.Sleep(time.Minute)
				return nil
			},
		)
		exporttest.RequireNoError(t, new(fileLog).runPipeline(t, plan, pipeline.Output{}))
		if elapsed := time.Since(started); elapsed != 2*time.Minute { // in synthetic time
			t.Errorf("8 tables on 4 readers took %v", elapsed)
		}
	})
}

func TestPipeline_BackpressureBoundsReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sentCount atomic.Int64
		row := strings.Repeat("x", 1<<20)
		plan := newPlan(
			2,
			[]int{60},
			1,
			func(_ context.Context, _ int, _ driver.Scan, sendRow func(...string) error) error {
				sentCount.Add(1)
				return sendRow(row)
			},
		)
		log := fileLog{onWrite: sync.OnceValue(func() error {
			time.Sleep(10 * time.Minute)
			return errInjected
		})}
		if err := log.runPipeline(t, plan, pipeline.Output{}); !errors.Is(err, errInjected) || sentCount.Load() > 30 {
			t.Errorf("%d rows of 1 MiB were read ahead; error = %v", sentCount.Load(), err)
		}
	})
}

func TestPipeline_SlowOldestScanIsNotStarved(t *testing.T) {
	pool.CheckLeaks(t)
	synctest.Test(t, func(t *testing.T) {
		plan := newPlan(
			2,
			[]int{2},
			1,
			func(_ context.Context, _ int, scan driver.Scan, sendRow func(...string) error) (err error) {
				if scan.Index == 0 {
					time.Sleep(time.Hour) // until the other scan has used the whole budget
				}
				for i := 0; i < 200 && err == nil; i++ {
					err = sendRow(scan.Split.Start)
				}
				return err
			},
		)
		var log fileLog
		exporttest.RequireNoError(t, log.runPipeline(t, plan, pipeline.Output{}))
		exporttest.AssertEqual(t, log.String()+",", "0//0:"+strings.Repeat("0,", 200)+strings.Repeat("1,", 200))
	})
}

func TestPipeline_ReaderFailureStopsOthersAndNamesTable(t *testing.T) {
	pool.CheckLeaks(t)
	synctest.Test(t, func(t *testing.T) {
		plan := newPlan(
			3,
			[]int{2, 1},
			1,
			func(ctx context.Context, _ int, scan driver.Scan, sendRow func(...string) error) error {
				if err := sendRow("x"); err != nil || scan.Table == 1 {
					return errInjected
				}
				<-ctx.Done()
				return ctx.Err()
			},
		)
		var log fileLog
		err := exporttest.RequireError(
			t,
			log.runPipeline(t, plan, pipeline.Output{}),
			export.ErrSource,
			export.CodeUnknown,
		)
		if err.Table.Name != "t1" || len(log.files) > 0 {
			t.Errorf("error = %v, files = %s", err, &log)
		}
	})
}

// io.EOF is what a driver reports for a closed connection. It must not end the export successfully.
func TestPipeline_ReaderEOFIsAFailure(t *testing.T) {
	plan := newPlan(
		1,
		[]int{1},
		1,
		func(context.Context, int, driver.Scan, func(...string) error) error { return io.EOF },
	)
	_ = exporttest.RequireError(
		t,
		new(fileLog).runPipeline(t, plan, pipeline.Output{}),
		export.ErrSource,
		export.CodeUnknown,
	)
}

func TestRead_ResumesScanOnNewConnection(t *testing.T) {
	lostConnection := driver.NewSourceError(driver.CodeConnection, "injected")
	for name, c := range map[string]struct {
		maxRetries int
		canRejoin  bool
		expected   error
	}{
		"resumed":          {maxRetries: 2, canRejoin: true},
		"too few retries":  {maxRetries: 1, canRejoin: true, expected: export.ErrSource},
		"snapshot is gone": {maxRetries: 5, expected: export.ErrSource},
	} {
		t.Run(name, func(t *testing.T) {
			pool.CheckLeaks(t)
			synctest.Test(t, func(t *testing.T) {
				failureCount := 0
				plan := newPlan(
					2,
					[]int{2},
					1,
					func(_ context.Context, reader int, _ driver.Scan, sendRow func(...string) error) error {
						for row := range 3 {
							time.Sleep(time.Second)
							if reader == 1 && failureCount < 2 && row == 2-failureCount {
								failureCount++
								return lostConnection
							}
							_ = sendRow(strconv.Itoa(row))
						}
						return nil
					},
				)
				read := plan.Read
				plan.MaxRetries = c.maxRetries
				plan.Read = func(ctx context.Context, reader int, queue driver.Queue) error {
					if reader == 1 && failureCount > 0 && !c.canRejoin {
						return nil
					}
					return read(ctx, reader, queue)
				}
				var log fileLog
				if err := log.runPipeline(t, plan, pipeline.Output{}); !errors.Is(err, c.expected) {
					t.Fatalf("error = %v, expected %v", err, c.expected)
				} else if err == nil {
					exporttest.AssertEqual(t, log.String(), "0//0:0,1,2,0,1,2")
				}
			})
		})
	}
}

func TestReplay_YieldsRecordedAndRemainingRows(t *testing.T) {
	pool.CheckLeaks(t)
	const rowCount = 40 // more than fit in memory
	plan := newPlan(
		2,
		[]int{rowCount},
		1,
		func(_ context.Context, _ int, scan driver.Scan, sendRow func(...string) error) error {
			return sendRow(scan.Split.Start + strings.Repeat(" ", 1<<20))
		},
	)
	var log fileLog
	exporttest.RequireNoError(t, pipeline.Read(t.Context(), plan, func(source pipeline.Source) error {
		replay := pipeline.NewReplay(source)
		defer replay.Release()
		_ = pipeline.Drain(source, func(item pipeline.Item) error {
			exporttest.RequireNoError(t, replay.RecordItem(item))
			if item.SplitIndex == rowCount-3 {
				return errInjected
			}
			return nil
		})
		if !replay.IsMemoryFull() {
			t.Error("nothing was spilled")
		}
		return pipeline.Write(replay, log.newOutputs(t, 1, pipeline.Output{}), 2)
	}))
	var expected []string
	for i := range rowCount {
		expected = append(expected, strconv.Itoa(i))
	}
	exporttest.AssertEqual(t, log.String(), "0//0:"+strings.Join(expected, ","))
}

func TestPartitioner_GroupsRowsInOrder(t *testing.T) {
	pool.CheckLeaks(t)
	t.Setenv("TMPDIR", t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	keys, expected := make([]string, 300), map[string]string{}
	for i := range keys {
		keys[i] = strconv.Itoa(random.IntN(7))
		expected["k="+keys[i]] += fmt.Sprint(i, ",")
	}
	plan := newPlan(
		3,
		[]int{len(keys)},
		2,
		func(_ context.Context, _ int, scan driver.Scan, sendRow func(...string) error) error {
			return sendRow(keys[scan.Index], scan.Split.Start)
		},
	)
	for _, limits := range []pipeline.PartitionLimits{
		pipeline.DefaultPartitionLimits, {SortSize: 1, WindowSize: 1 << 30}, {SortSize: 2 << 20, WindowSize: 1000},
	} {
		scheme, err := partition.NewScheme(
			[]partition.Key{{Column: "k"}},
			[]record.Column{{Name: "k"}, {Name: "v"}},
			nil,
		)
		exporttest.RequireNoError(t, err)
		var log fileLog
		exporttest.RequireNoError(t, pipeline.Read(t.Context(), plan, func(source pipeline.Source) error {
			partitioner := pipeline.NewPartitioner(
				source,
				[]*partition.Scheme{scheme},
				make([]driver.TableName, 1),
				limits,
			)
			defer partitioner.Release()
			return pipeline.Write(partitioner, log.newOutputs(t, 1, pipeline.Output{}), 2)
		}))
		actual := map[string]string{}
		for _, file := range log.files {
			name, rows, _ := strings.Cut(file, ":")
			actual[strings.Split(name, "/")[1]] += rows + ","
		}
		exporttest.AssertEqual(t, fmt.Sprint(actual), fmt.Sprint(expected))
		if hasOneWindow := limits.WindowSize > 1000; hasOneWindow != (len(log.files) == len(expected)) {
			t.Errorf("%+v: %d files for %d partitions", limits, len(log.files), len(expected))
		}
	}
	if entries, err := os.ReadDir(os.TempDir()); err != nil || len(entries) > 0 {
		t.Errorf("temporary files: %v, %v", entries, err)
	}
}

// BenchmarkOrderedStages measures the serial stages behind 16 readers that cost nothing.
func BenchmarkOrderedStages(b *testing.B) {
	const splitCount = 2048
	plan := newPlan(16, []int{splitCount}, 1, nil)
	plan.Read = func(_ context.Context, _ int, queue driver.Queue) error {
		for scan, ok := queue.Claim(); ok; scan, ok = queue.Claim() {
			if err := queue.Send(
				scan.Index,
				record.Batch{RowCount: 1, Buffer: pool.Get(record.BatchSize)},
			); err != nil {
				return err
			}
			queue.Finish(scan.Index)
		}
		return nil
	}
	b.SetBytes(splitCount * record.BatchSize)
	for b.Loop() {
		exporttest.RequireNoError(b, pipeline.Read(b.Context(), plan, func(source pipeline.Source) error {
			return pipeline.Drain(source, func(pipeline.Item) error { return nil })
		}))
	}
}
