package export

import (
	"context"

	"github.com/millrace/millrace/export/internal/driver"
)

// A Description is how one table would be exported.
type Description struct {
	Name    TableName
	Columns []Column
	// EstimatedRows is -1 if the database has no estimate.
	EstimatedRows int64
	// Method describes how the table would be read.
	Method string
}

// Describe plans the job without exporting it.
func (j Job) Describe(ctx context.Context) (descriptions []Description, err error) {
	validated, err := validateJob(j)
	if err != nil {
		return nil, err
	}
	request := driver.Request{NeedsEstimate: true, PlanOnly: true}
	err = validated.withSession(ctx, request, func(ctx context.Context, s *session) error {
		return s.forEachPlan(ctx, func(tables []*table) error {
			for _, t := range tables {
				if err := s.bindFormat(t, driver.Binding{}); err != nil {
					return err
				}
				descriptions = append(descriptions, Description{
					Name: t.name, Columns: toColumns(t.getManifestTable().Columns),
					EstimatedRows: t.plan.EstimatedRows, Method: t.plan.Method,
				})
			}
			return nil
		})
	})
	return descriptions, err
}
