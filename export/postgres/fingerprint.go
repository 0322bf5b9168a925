package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A row version is identified by its location and the transaction that created it,
// so a hash of all visible (ctid, xmin) pairs changes with every insert, update and
// delete. A fingerprint combines that hash with the table's context: everything
// else on which the output for the same row versions depends.

// fingerprintRangeSize is how much of a table one statement hashes, so that a stable split is hashed in parallel.
const fingerprintRangeSize = 16 << 20

// buildVersionAggregates returns the select list for a versionHash.
func buildVersionAggregates(majorVersion int) string {
	// Both are cheaper than a cast of xmin through text. The difference of two ages
	// does not depend on the current transaction ID, modulo 2^32.
	seed := "(pg_catalog.age(xmin)::int8 - (SELECT pg_catalog.age('3'::xid))) & 4294967295"
	if majorVersion >= 18 {
		seed = "pg_catalog.hashxidextended(xmin, 0)"
	}
	return "pg_catalog.count(*), pg_catalog.bit_xor(pg_catalog.hashtidextended(ctid, " + seed + "))"
}

// A versionHash summarizes the row versions in a page range. Those of adjacent ranges can be combined.
type versionHash struct {
	rowCount, hash uint64
}

type splitKey struct {
	table int
	split driver.Split
}

// A fingerprintCache has the results for the tables of one call of Plan.
type fingerprintCache struct {
	// contexts has a hash of the context of each leaf that can have a fingerprint, under its split without bounds.
	contexts map[splitKey][sha256.Size]byte
	hashes   map[splitKey]versionHash
}

// GetFingerprints implements driver.Fingerprinter.
func (s *session) GetFingerprints(ctx context.Context, table int, splits []driver.Split) ([]string, error) {
	var keys []splitKey
	if s.fingerprints == nil {
		contexts, err := s.loadContexts(ctx)
		if err != nil {
			return nil, annotateError(err)
		}
		s.fingerprints = &fingerprintCache{contexts: contexts, hashes: map[splitKey]versionHash{}}
		keys = s.listSmallLeaves(table)
	}
	cache := s.fingerprints
	getContext := func(split driver.Split) ([sha256.Size]byte, bool) {
		digest, ok := cache.contexts[splitKey{table: table, split: driver.Split{Relation: split.Relation}}]
		return digest, ok
	}
	for _, split := range splits {
		key := splitKey{table: table, split: split}
		_, isValid := getContext(split)
		if _, isCached := cache.hashes[key]; isValid && !isCached {
			keys = append(keys, key)
		}
	}
	if err := s.hashSplits(ctx, keys); err != nil {
		return nil, err
	}
	fingerprints := make([]string, len(splits))
	for i, split := range splits {
		if digest, ok := getContext(split); ok {
			versions := cache.hashes[splitKey{table: table, split: split}]
			fingerprints[i] = fmt.Sprintf("%x/%d-%016x", digest[:12], versions.rowCount, versions.hash)
		}
	}
	return fingerprints, nil
}

// listSmallLeaves returns the small leaves of the planned tables after the given
// one. Each is almost certainly one stable split, and hashing it now saves a round trip.
func (s *session) listSmallLeaves(table int) (keys []splitKey) {
	for _, index := range slices.Sorted(maps.Keys(s.plans)) {
		plan := s.plans[index]
		if index <= table || !plan.canReadOnWorker() {
			continue
		}
		for i := range plan.leaves {
			key := splitKey{table: index, split: driver.Split{Relation: plan.getLeafKey(&plan.leaves[i])}}
			if _, isValid := s.fingerprints.contexts[key]; isValid && plan.leaves[i].getSize() <= maxSmallTableSize {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// hashSplits adds the given splits to the cache. It uses the session's connections in parallel.
func (s *session) hashSplits(parent context.Context, keys []splitKey) error {
	queue := new(hashQueue)
	var tables []int
	var totalSize int64
	readerCount := s.request.MaxReaders
	for _, key := range keys {
		plan := s.plans[key.table]
		leaf := plan.findLeaf(key.split)
		ranges := plan.divideRange(leaf, key.split, plan.getPagesPerRange(leaf, fingerprintRangeSize, 0))
		for i := range ranges.Count {
			next := driver.Scan{Index: len(queue.scans), Table: key.table, Split: ranges.Get(i)}
			queue.scans, queue.keys = append(queue.scans, next), append(queue.keys, key)
		}
		if !slices.Contains(tables, key.table) {
			tables = append(tables, key.table)
			totalSize += plan.getTotalSize()
			readerCount = min(readerCount, s.planner.describePlan(plan).MaxReaders)
		}
	}
	if len(queue.scans) == 0 {
		return nil
	}
	readerCount = min(readerCount, len(queue.scans), int(1+totalSize/fingerprintRangeSize))
	read, err := s.prepareScans(parent, tables, readerCount, s.buildHashScan)
	if err != nil {
		return err
	}
	if err := queue.runReaders(parent, read, readerCount); err != nil {
		return err
	}
	for _, key := range keys {
		delete(s.fingerprints.hashes, key)
	}
	for i, key := range queue.keys {
		total := s.fingerprints.hashes[key]
		total.rowCount += queue.hashes[i].rowCount
		total.hash ^= queue.hashes[i].hash
		s.fingerprints.hashes[key] = total
	}
	return nil
}

func (s *session) buildHashScan(claimed driver.Scan) scan {
	aggregates := buildVersionAggregates(s.snapshot.leader.getMajorVersion())
	result := s.plans[claimed.Table].buildRangeScan(claimed.Split, aggregates, false)
	result.formats = []int16{pgtype.BinaryFormatCode}
	return result
}

// A hashQueue is the driver.Queue of scans that each return one versionHash.
type hashQueue struct {
	scans []driver.Scan
	// keys and hashes have the stable split and the result of each scan.
	keys   []splitKey
	hashes []versionHash

	claimedCount, finishedCount atomic.Int64
	// cancel stops the readers that are still joining.
	cancel context.CancelCauseFunc
}

// runReaders returns when every scan has finished, or any reader has failed.
func (q *hashQueue) runReaders(parent context.Context, read driver.ReadFunc, readerCount int) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	q.hashes, q.cancel = make([]versionHash, len(q.scans)), cancel
	var workers sync.WaitGroup
	runReader := func(reader int) {
		if err := read(ctx, reader, q); err != nil {
			cancel(err)
		}
	}
	for reader := 1; reader < readerCount; reader++ {
		workers.Go(func() { runReader(reader) })
	}
	runReader(0)
	workers.Wait()
	if int(q.finishedCount.Load()) < len(q.scans) {
		return context.Cause(ctx)
	}
	return nil
}

func (q *hashQueue) Claim() (driver.Scan, bool) {
	if index := int(q.claimedCount.Add(1)) - 1; index < len(q.scans) {
		return q.scans[index], true
	}
	return driver.Scan{}, false
}

func (q *hashQueue) Send(scanIndex int, batch record.Batch) error {
	defer batch.Buffer.Release()
	cells, _ := record.CutRow(batch.Data)
	rowCount, cells := record.CutCell(cells)
	hash, _ := record.CutCell(cells)
	if len(rowCount) != 8 {
		return record.ErrMalformedRow
	}
	q.hashes[scanIndex].rowCount = binary.BigEndian.Uint64(rowCount)
	if len(hash) == 8 { // it is NULL if there are no rows
		q.hashes[scanIndex].hash = binary.BigEndian.Uint64(hash)
	}
	return nil
}

func (q *hashQueue) Finish(int) {
	if int(q.finishedCount.Add(1)) == len(q.scans) {
		q.cancel(nil)
	}
}
