package structs_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/big"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/structs"
	"github.com/millrace/millrace/internal/testserver"
)

func exportToString(t *testing.T, job export.Job) string {
	t.Helper()
	var output strings.Builder
	if _, err := job.Write(t.Context(), &output); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

func iterateSlice[T any](rows []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// assertValue checks the JSON of a field that has the given value, also when it is exported as text.
func assertValue[T any](t *testing.T, value T, expected string) {
	t.Helper()
	type row struct {
		Padding byte `export:"-"`
		V       T
	}
	job := export.Job{Source: structs.FromSlice([]row{{Padding: 0xff, V: value}}), Format: export.JSONLines{}}
	exporttest.AssertEqual(t, exportToString(t, job), `{"V":`+expected+"}\n")
	job.Format = export.CSV{}
	typed := exportToString(t, job)
	job.AsText = []string{"V"}
	exporttest.AssertEqual(t, exportToString(t, job), typed)
}

func TestFieldTypes(t *testing.T) {
	type status string
	type deletedAt sql.NullTime
	noon := time.Date(2027, 1, 6, 13, 0, 0, 0, time.FixedZone("", 3600))
	assertValue(t, true, `true`)
	assertValue(t, int8(-128), `-128`)
	assertValue(t, uint8(255), `255`)
	assertValue(t, int16(-2), `-2`)
	assertValue(t, uint16(math.MaxUint16), `65535`)
	assertValue(t, int32(-3), `-3`)
	assertValue(t, uint32(math.MaxUint32), `4294967295`)
	assertValue(t, -4, `-4`)
	assertValue(t, uint(5), `5`)
	assertValue(t, uint64(math.MaxUint64), `18446744073709551615`)
	assertValue(t, float32(-0.1), `-0.1`)
	assertValue(t, 0.1, `0.1`)
	assertValue(t, status(""), `""`)
	assertValue(t, []byte{0, 0xff}, `"\\x00ff"`)
	assertValue(t, []byte(nil), `null`)
	assertValue(t, time.Second, `1000000000`)
	assertValue(t, noon, `"2027-01-06T12:00:00+00:00"`)
	assertValue(t, noon.Add(1), `"2027-01-06T12:00:00.000000001+00:00"`)
	assertValue(t, uuid.UUID{15: 1}, `"00000000-0000-0000-0000-000000000001"`)
	assertValue(t, new(new(7)), `7`)
	assertValue(t, (*string)(nil), `null`)
	assertValue(t, sql.NullInt16{Int16: 3, Valid: true}, `3`)
	assertValue(t, sql.Null[string]{V: "stale"}, `null`)
	assertValue(t, deletedAt{Time: noon, Valid: true}, `"2027-01-06T12:00:00+00:00"`)
	assertValue(t, pgtype.Text{String: "a", Valid: true}, `"a"`)
	assertValue(t, pgtype.Time{Microseconds: 1e6, Valid: true}, `"00:00:01.000000"`)
	assertValue(t, pgtype.Timestamptz{}, `null`)
	assertValue(t, netip.MustParseAddr("192.0.2.1"), `"192.0.2.1"`)
	assertValue(t, json.RawMessage(`{"a": 1}`), `{"a": 1}`)
	assertValue(t, json.RawMessage(nil), `null`)
	assertValue(t, map[string][]int{"b": {1}, "a": nil}, `{"a":null,"b":[1]}`)
	assertValue(t, []string(nil), `null`)
	assertValue(t, any(1.5), `1.5`)
}

func TestTags(t *testing.T) {
	type Model struct {
		ID   int
		Name string
	}
	type audit struct{ Editor string }
	type Secrets struct{ Key string }
	type row struct {
		Model
		*audit
		Secrets `json:"-"`
		time.Time
		Name     string `export:"own" db:"ignored"`
		DB       int    `db:"by_db" json:"ignored"`
		GORM     int    `gorm:"not null;column:by_gorm"`
		JSON     int    `json:"by_json,omitempty"`
		Password string `db:"password" json:"-"`
		Forced   int    `export:"forced" json:"-"`
		hidden   int
	}
	rows := []*row{{Model: Model{ID: 1}, Name: "a", hidden: 1}, {audit: &audit{Editor: "b"}, DB: 2, GORM: 3, JSON: 4}}
	exporttest.AssertEqual(t, exportToString(t, export.Job{Source: structs.FromSlice(rows)}),
		"ID,Editor,Time,own,by_db,by_gorm,by_json,forced\n"+
			"1,,0001-01-01 00:00:00+00,a,0,0,0,0\n0,b,0001-01-01 00:00:00+00,\"\",2,3,4,0\n")
}

type typedRow struct {
	ID     uint32
	Total  string    `export:",decimal"`
	Large  *big.Int  `export:",decimal"`
	Due    time.Time `export:",date"`
	At     time.Time `export:",micros"`
	Doc    []byte    `export:",json"`
	Valuer pgtype.Timestamptz
}

func TestParquet_ReadByPyarrow(t *testing.T) {
	at := time.Date(2027, 1, 6, 1, 2, 3, 1999, time.UTC)
	rows := []typedRow{{
		ID: 1, Total: "9.50", Large: big.NewInt(7), Due: time.Date(2027, 1, 6, 0, 0, 0, 0, time.FixedZone("", 7200)),
		At: at, Doc: []byte("[1]"), Valuer: pgtype.Timestamptz{Time: at.Truncate(time.Second), Valid: true},
	}}
	path := filepath.Join(t.TempDir(), "rows.parquet")
	content := exportToString(t, export.Job{Source: structs.FromSeq(iterateSlice(rows)), Format: parquet.Format{}})
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	actual, err := testserver.RunPython(`import sys, pyarrow.parquet as pq
t = pq.read_table(sys.argv[1])
for name in t.column_names: print(name, str(t[name].type).split("(")[0], *t[name].to_pylist(), sep="|")`, path)
	if err != nil {
		t.Fatal(err)
	}
	exporttest.AssertEqual(t, actual, `ID|int64|1
Total|decimal128|9.50
Large|decimal128|7
Due|date32[day]|2027-01-06
At|timestamp[us, tz=UTC]|2027-01-06 01:02:03.000001+00:00
Doc|extension<arrow.json>|[1]
Valuer|timestamp[us, tz=UTC]|2027-01-06 01:02:03+00:00
`)
}

func TestInvalidValues(t *testing.T) {
	for column, invalid := range map[string]typedRow{
		"Total": {Total: "1,5"},
		"Due":   {Total: "1", Due: time.Unix(1, 0)},
		"Doc":   {Total: "1", Doc: []byte("{")},
	} {
		job := export.Job{Source: structs.FromSlice([]typedRow{{Total: "1"}, invalid})}
		err := exporttest.RequireFailure(t, job, export.ErrValue, export.CodeValue)
		valueError, ok := errors.AsType[*export.ValueError](err)
		if !ok || valueError.Column != column || valueError.Row != 2 {
			t.Errorf("%s: unexpected error: %v", column, err)
		}
	}
	job := export.Job{Source: structs.FromSlice([]*typedRow{nil})}
	_ = exporttest.RequireFailure(t, job, export.ErrSource, export.CodeUnknown)
}

func TestInvalidTypesAndOptions(t *testing.T) {
	type unknownOption struct {
		N int `export:"n,date"`
	}
	for _, job := range []export.Job{
		{Source: structs.FromSlice([]int{1})},
		{Source: structs.FromSlice([]struct{ hidden int }{})},
		{Source: structs.FromSlice([]struct{ C chan int }{})},
		{Source: structs.FromSlice([]unknownOption{})},
		{Source: structs.FromSeq[typedRow](nil)},
		{Source: structs.FromSlice([]typedRow{}), Tables: []string{"t"}},
		{Source: structs.FromSlice([]typedRow{}), Where: "ID = 1"},
	} {
		_ = exporttest.RequireFailure(t, job, export.ErrUsage, export.CodeInvalidOption)
	}
}

type user struct {
	ID    int
	Email string
}

func TestRowOrderAndColumnRules(t *testing.T) {
	var rows []user
	var expected strings.Builder
	expected.WriteString("ID\n")
	for i := range 20_000 {
		rows = append(rows, user{ID: i, Email: "a@example.com"})
		fmt.Fprintln(&expected, i)
	}
	for _, source := range []export.Source{structs.FromSlice(rows), structs.FromSeq(iterateSlice(rows))} {
		for _, jobs := range []int{1, 4} {
			job := export.Job{Source: source, Jobs: jobs, ExcludeColumns: []string{"Email"}}
			exporttest.AssertEqual(t, exportToString(t, job), expected.String())
		}
	}
	job := export.Job{Source: structs.FromSlice(rows[:1]), Masks: map[string]export.Mask{"Email": export.MaskNull}}
	exporttest.AssertEqual(t, exportToString(t, job), "ID,Email\n0,\n")
	exporttest.AssertEqual(t, exportToString(t, export.Job{Source: structs.FromSlice([]user(nil))}), "ID,Email\n")
}

func TestFromSeq_Error(t *testing.T) {
	cause := errors.New("page 2 is unavailable")
	rows := func(yield func(user, error) bool) {
		if yield(user{}, nil) && yield(user{}, cause) {
			t.Error("the iteration continued after the error")
		}
	}
	err := exporttest.RequireFailure(t, export.Job{Source: structs.FromSeq(rows)}, export.ErrSource, export.CodeUnknown)
	if !errors.Is(err, cause) {
		t.Errorf("error = %v, expected it to wrap %v", err, cause)
	}
}

func TestFromSeq_Cancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	infinite := func(yield func(user, error) bool) {
		for yield(user{}, nil) {
			cancel()
		}
	}
	_, err := export.Job{Source: structs.FromSeq(infinite)}.Write(ctx, io.Discard)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("unexpected error: %v", err)
	}
}
