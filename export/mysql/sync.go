package mysql

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

var _ driver.SyncSession = (*session)(nil)

// GetIdentity implements driver.SyncSession. The servers have no identifier that
// survives a failover, so it is the address and the database. A local address may
// be a tunnel or a proxy, and is replaced by the server's port and data directory.
func (s *session) GetIdentity(context.Context) (string, error) {
	server := strings.ToLower(s.config.address)
	host, _, _ := net.SplitHostPort(server)
	address, _ := netip.ParseAddr(host)
	if s.config.network == "unix" || host == "localhost" || address.IsLoopback() {
		_, portAndServerID, _ := strings.Cut(s.primary.id.Server, ":")
		server = portAndServerID + ":" + s.server.dataDirectory
	}
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q", server, s.foldName(s.config.database)))
	return "mysql:" + hex.EncodeToString(hash[:16]), nil
}

// PlanStableSplits implements driver.SyncSession. It divides a previous range only
// once that has twice its target size, and never merges ranges.
func (s *session) PlanStableSplits(
	ctx context.Context, index int, previous []driver.Split, targetSize int64,
) ([]driver.Split, error) {
	t := s.tables[index]
	key := t.scan.key
	if key == nil || !key.isPrimary {
		return []driver.Split{{}}, nil
	}
	defer s.primary.interruptOnCancel(ctx)()
	rowSize, err := s.measureRowSize(t)
	if err != nil {
		return nil, err
	}
	t.scan.stableRowCount = max(1, targetSize/rowSize)
	ends, isValid, err := s.decodeSplits(key, previous)
	if err != nil {
		return nil, err
	}
	if !isValid {
		ends = []boundary{nil}
	}
	var splits []driver.Split
	var start boundary
	for _, end := range ends {
		needsDivision := !isValid
		if isValid {
			needsDivision, err = t.exceedsRowCount(s.primary, start, end, 2*t.scan.stableRowCount)
		}
		for needsDivision && err == nil {
			var next boundary
			next, err = t.findBoundary(s.primary, start, end, t.scan.stableRowCount)
			if next == nil {
				break
			}
			splits = append(splits, driver.Split{Start: key.encodeBoundary(start), End: key.encodeBoundary(next)})
			start = next
		}
		if err != nil {
			return nil, err
		}
		splits = append(splits, driver.Split{Start: key.encodeBoundary(start), End: key.encodeBoundary(end)})
		start = end
	}
	return splits, nil
}

func (t *table) exceedsRowCount(c *connection, start, end boundary, rowCount int64) (bool, error) {
	distance, isInteger := t.scan.key.getDistance(start, end)
	if isInteger && t.scan.key.isUnique && distance.Cmp(big.NewInt(rowCount)) <= 0 {
		return false, nil
	}
	next, err := t.findBoundary(c, start, end, rowCount)
	return next != nil, err
}

// measureRowSize estimates the storage of a row from the first rows. The server's
// statistics are not used, since they change while the rows do not.
func (s *session) measureRowSize(t *table) (int64, error) {
	const sampleRowCount, rowOverhead, fixedCellSize = 256, 20, 8
	size := int64(rowOverhead)
	var lengths []string
	for _, column := range t.scan.columns {
		if slices.Contains([]record.Kind{record.Text, record.JSON, record.Bytes}, column.Kind) {
			lengths = append(lengths, "IFNULL(OCTET_LENGTH("+quoteName(column.Name)+"), 0)")
		} else {
			size += fixedCellSize
		}
	}
	if len(lengths) == 0 {
		return size, nil
	}
	// A long chain of additions would overflow the server's stack, so each column is averaged separately.
	averages := make([]string, len(lengths))
	for i := range lengths {
		lengths[i] += fmt.Sprintf(" AS n%d", i)
		averages[i] = fmt.Sprintf("CEILING(AVG(n%d))", i)
	}
	sample := driver.BuildSelect(driver.Select{
		DefaultList: strings.Join(lengths, ", "), From: t.scan.selectAll.From, OrderBy: t.scan.selectAll.OrderBy,
	})
	row, err := s.primary.queryRow(
		fmt.Sprintf("SELECT %s FROM (%s LIMIT %d) AS sample", strings.Join(averages, ", "), sample, sampleRowCount))
	for _, value := range row {
		average, _ := strconv.ParseInt(value, 10, 64)
		size += average
	}
	return size, err
}

// decodeSplits returns the ends of splits, and reports whether they are a partition of key's values.
func (s *session) decodeSplits(key *splitKey, splits []driver.Split) (ends []boundary, isValid bool, err error) {
	previousEnd := ""
	var comparisons []string
	for i, split := range splits {
		end, ok := key.decodeBoundary(split.End)
		isLast := i == len(splits)-1
		if !ok || split.Relation != "" || split.Start != previousEnd || (end == nil) != isLast {
			return nil, false, nil
		}
		if i > 0 && !isLast {
			comparisons = append(comparisons, key.formatRow(ends[i-1])+" < "+key.formatRow(end))
		} else if !isLast { // this fails if the value is invalid in its character set
			comparisons = append(comparisons, key.formatRow(end)+" = "+key.formatRow(end))
		}
		ends, previousEnd = append(ends, end), split.End
	}
	// Only the server knows the order of a collation.
	for chunk := range slices.Chunk(comparisons, 200) {
		row, err := s.primary.queryRow("SELECT " + strings.Join(chunk, " AND "))
		if driver.IsRetryable(err) {
			return nil, false, err
		}
		if row.getValue(0) != "1" { // the server may also have rejected a damaged value
			return nil, false, nil
		}
	}
	return ends, len(ends) > 0, nil
}

// formatRow returns a boundary as an SQL row value that compares like the key.
func (k *splitKey) formatRow(b boundary) string {
	literals := make([]string, len(b))
	for i, column := range k.columns {
		literals[i] = column.formatValue(b[i])
		if column.kind == keyUUID {
			literals[i] = "CAST(" + literals[i] + " AS UUID)"
		}
	}
	return "(" + strings.Join(literals, ", ") + ")"
}

// DivideSplit implements driver.SyncSession.
func (s *session) DivideSplit(_ context.Context, index int, split driver.Split) (driver.SplitList, error) {
	t := s.tables[index]
	if split == (driver.Split{}) {
		return t.scan.splits, nil
	}
	if _, _, err := t.decodeRange(split); err != nil {
		return driver.SplitList{}, err
	}
	return t.divideRange(split, min(t.relation.rowCount, t.scan.stableRowCount*4/3)), nil
}
