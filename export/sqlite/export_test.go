package sqlite

import (
	"testing"
	"time"

	lib "modernc.org/sqlite/lib"

	"github.com/millrace/millrace/export/internal/driver"
)

// SetLockTimeout changes lockTimeout until the test ends.
func SetLockTimeout(t *testing.T, timeout time.Duration) {
	previous := lockTimeout
	lockTimeout = timeout
	t.Cleanup(func() { lockTimeout = previous })
}

// CountFullScanSteps runs the statements of the first planned table, and returns how many rows they scan.
func CountFullScanSteps(opened driver.Session) (stepCount int32, err error) {
	s, _ := opened.(*session)
	plan := s.plans[0]
	for i := range plan.Splits.Count {
		sql, params, err := plan.buildSplitSQL(plan.Splits.Get(i))
		if err != nil {
			return 0, err
		}
		prepared, err := s.leader.prepareStatement(sql, params)
		if err != nil {
			return 0, err
		}
		for hasRow := true; hasRow; {
			hasRow, err = prepared.stepRow()
		}
		stepCount += lib.Xsqlite3_stmt_status(prepared.tls, prepared.handle, lib.SQLITE_STMTSTATUS_FULLSCAN_STEP, 0)
		prepared.close()
		if err != nil {
			return 0, err
		}
	}
	return stepCount, nil
}
