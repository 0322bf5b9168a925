package driver

import "context"

// A SyncSession is a Session whose tables can be divided into splits that keep
// their boundaries between runs. The table parameters refer to the latest call of Plan.
type SyncSession interface {
	Session
	// GetIdentity returns a string that differs between two databases. It has no
	// secret, and should survive a restart, a failover and a change of user.
	GetIdentity(ctx context.Context) (string, error)
	// PlanStableSplits returns disjoint splits that cover every row that the table
	// has in this snapshot, each about targetSize bytes of storage. previous is
	// the result of the last run for the same targetSize, or nil, and may no longer
	// be valid. Boundaries of previous are kept wherever possible, so that an
	// append changes only the last split. A table that cannot be divided has the
	// zero Split.
	PlanStableSplits(ctx context.Context, table int, previous []Split, targetSize int64) ([]Split, error)
	// DivideSplit returns the splits, sized for parallel readers, whose rows are
	// those of a stable split.
	DivideSplit(ctx context.Context, table int, split Split) (SplitList, error)
}

// A Fingerprinter is a SyncSession that can detect unchanged splits without transferring their rows.
type Fingerprinter interface {
	// GetFingerprints returns one string for each stable split. If a split had
	// the same non-empty string in any earlier session with the same selection, its
	// rows are unchanged. An empty string means that only the rows can tell.
	//
	// The string has the form CONTEXT/ROWS. CONTEXT covers the conditions under which
	// row versions are comparable, so if it differs the rows are probably unchanged.
	GetFingerprints(ctx context.Context, table int, splits []Split) ([]string, error)
}
