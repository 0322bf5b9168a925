package export_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/storage/storagetest"
)

var maskKey = []byte("0123456789abcdef")

func computeMask(value string) string {
	mac := hmac.New(sha256.New, maskKey)
	mac.Write([]byte(value))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func newShop() *exporttest.FakeSource {
	return exporttest.NewSource(
		exporttest.NewTable("public.customers", "id,Email,ssn,phone", "1,a@x,111,555\n2,"+null+",222,556"),
		exporttest.NewTable("public.orders", "id,email,phone", "7,a@x,557"),
	)
}

func TestRun_MasksAndExclusions(t *testing.T) {
	job := export.Job{
		Source: newShop(), AllTables: true, MaskKey: maskKey, ExcludeColumns: []string{"ssn"},
		Masks: map[string]export.Mask{"email": export.MaskHash, "Customers.phone": export.MaskNull},
	}
	var output exporttest.Memory
	_, err := job.Run(t.Context(), &output)
	exporttest.RequireNoError(t, err)
	hash := computeMask("a@x")
	exporttest.AssertEqual(t, output.String(),
		"# public.customers\nid,Email,phone\n1,"+hash+",\n2,,\n# public.orders\nid,email,phone\n7,"+hash+",557\n")
	for name, content := range output.Store.GetFiles() {
		if strings.Contains(content, "a@x") || strings.Contains(content, string(maskKey)) {
			t.Errorf("%s has a secret", name)
		}
	}
}

func TestRun_ExcludesColumnOfQuery(t *testing.T) {
	source := exporttest.NewSource(exporttest.NewTable("", "a,secret,secret", "1,2,3"))
	exporttest.AssertEqual(
		t,
		writeToString(t, export.Job{Source: source, Query: "q", ExcludeColumns: []string{"secret"}}),
		"a\n1\n",
	)
}

func TestRun_ResolvesColumnReferences(t *testing.T) {
	for input, expected := range map[string]string{
		"Total": "total", `"Total"`: "Total", "createdAt": "createdAt", "CREATEDAT": "createdAt", "t.total": "total",
		`s."t".total`: "total", "sum(o.total)": "sum(o.total)", "my column": "my column", "*.`Total`": "Total",
	} {
		source := exporttest.NewSource(exporttest.NewTable("s.t", "Total,total,createdAt,sum(o.total),my column"))
		writeToString(t, export.Job{Source: source, AsText: []string{input}})
		if actual := source.Selections[0].AsText; !slices.Equal(actual, []string{expected}) {
			t.Errorf("%s resolves to %q, expected %q", input, actual, expected)
		}
	}
}

func TestRun_AmbiguousMaskFails(t *testing.T) {
	job := export.Job{
		Source: exporttest.NewSource(exporttest.NewTable("t", "Email,email")),
		Masks:  map[string]export.Mask{"Email": export.MaskNull},
	}
	exporttest.AssertEqual(
		t,
		exporttest.RequireFailure(t, job, export.ErrUsage, export.CodeInvalidOption).Option,
		"Job.Masks",
	)
}

func TestRun_RulesReachTheirTables(t *testing.T) {
	source := newShop()
	job := export.Job{Source: source, AllTables: true, Rules: []export.TableRule{
		{Table: "orders", Where: "id > $1 AND phone IS DISTINCT FROM $2;", Args: []any{int32(5), (*string)(nil)}},
		{Table: "cust*", Columns: []string{"email", "ID"}},
	}}
	runInMemory(t, job)
	exporttest.AssertEqual(t, fmt.Sprintf("%q", source.Selections[0].Columns), `["Email" "id"]`)
	if orders := source.Selections[1]; orders.Where != "id > $1 AND phone IS DISTINCT FROM $2" ||
		!slices.Equal(orders.Params, []driver.Param{int64(5), nil}) {
		t.Errorf("the selection of orders is %+v", orders)
	}

	source.Tables = append(source.Tables, exporttest.NewTable("old.orders", "id"))
	exporttest.AssertEqual(
		t,
		exporttest.RequireFailure(t, job, export.ErrUsage, export.CodeInvalidOption).Option,
		"Job.Rules",
	)
}

func TestRun_MessagesOmitMaskedValues(t *testing.T) {
	for code, injected := range map[export.Code]error{
		export.CodeValue: fmt.Errorf("decoding: %w", driver.NewValueError("ssn", 1, []byte("111"), "it is invalid")),
		export.CodeQuery: driver.NewSourceError(export.CodeQuery, `invalid input syntax for type date: "111"`),
	} {
		source := newShop()
		var notice func(string)
		source.OnOpen = func(_ context.Context, request *driver.Request) error {
			notice = request.Notice
			return nil
		}
		source.OnScan = func(context.Context, int, *exporttest.FakeTable, int) error {
			notice("truncated incorrect value: '111'")
			return injected
		}
		job := export.Job{
			Source:    source,
			AllTables: true,
			Jobs:      1,
			Masks:     map[string]export.Mask{"ssn": export.MaskNull},
		}
		notices := exporttest.CollectNotices(&job)
		_, err := job.Run(t.Context(), new(exporttest.Memory))
		text := fmt.Sprint(err, notices)
		exporttest.AssertContains(t, text, "table public.customers", "truncated incorrect value")
		if strings.Contains(text, "111") || driver.ToError(nil, err).Code != code {
			t.Errorf("messages: %s", text)
		}
	}
}

func TestRun_SchemaChanges(t *testing.T) {
	masks := map[string]export.Mask{"a": export.MaskNull}
	for name, c := range map[string]struct {
		job       export.Job
		columns   string
		isFailure bool
	}{
		"default":          {columns: "a,c"},
		"fail":             {job: export.Job{OnSchemaChange: export.SchemaFail}, columns: "a", isFailure: true},
		"added, mask":      {job: export.Job{Masks: masks}, columns: "a,b,c", isFailure: true},
		"added, exclusion": {job: export.Job{ExcludeColumns: []string{"a"}}, columns: "a,b,c", isFailure: true},
		"dropped, mask":    {job: export.Job{Masks: masks}, columns: "a"},
		"accepted":         {job: export.Job{Masks: masks, OnSchemaChange: export.SchemaReport}, columns: "a,b,c"},
	} {
		t.Run(name, func(t *testing.T) {
			destination := storagetest.Destination{Store: new(storagetest.MemoryStore), Name: "{table}.csv"}
			notices := exporttest.CollectNotices(&c.job)
			c.job.Source = exporttest.NewSource(exporttest.NewTable("t", "a,b", "1,2"))
			_, err := c.job.Run(t.Context(), destination)
			exporttest.RequireNoError(t, err)

			changed := exporttest.NewSource(exporttest.NewTable("t", c.columns, "1,2,3"))
			c.job.Source = changed
			_, err = c.job.Run(t.Context(), destination)
			if !c.isFailure {
				exporttest.RequireNoError(t, err)
				exporttest.AssertContains(t, notices.String(), "table t: columns changed")
				return
			}
			_ = exporttest.RequireError(t, err, export.ErrSchema, export.CodeSchemaChange)
			if changed.ScanCount.Load() > 0 {
				t.Error("the table was read")
			}
		})
	}
}

func TestRun_RenamedSensitiveColumnFailsAfterPartialExport(t *testing.T) {
	destination := storagetest.Destination{Store: new(storagetest.MemoryStore), Name: "{table}.csv"}
	customers, staff := exporttest.NewTable("customers", "id,ssn", "1,2"), exporttest.NewTable("staff", "id,ssn", "3,4")
	runJob := func(tables ...*exporttest.FakeTable) error {
		job := export.Job{Source: exporttest.NewSource(tables...), AllTables: true, ExcludeColumns: []string{"ssn"}}
		_, err := job.Run(t.Context(), destination)
		return err
	}
	exporttest.RequireNoError(t, runJob(customers, staff))
	for range 2 { // the entry of customers moves to the ledger, and stays there
		exporttest.RequireNoError(t, runJob(staff))
	}
	customers.Columns[1].Name = "tax_id"
	_ = exporttest.RequireError(t, runJob(customers, staff), export.ErrSchema, export.CodeSchemaChange)
}
