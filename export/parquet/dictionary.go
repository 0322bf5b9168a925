package parquet

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// The number of values that are sampled to estimate the number of distinct ones.
const (
	minSampleSize = 256
	maxSampleSize = 1024
)

// A dictionary is used if values occur at least minRepetitions times on average,
// and it reduces their size to at most maxSizeRatio. Otherwise it costs more time
// than it saves space, since the codec would remove some repetition anyway.
const (
	minRepetitions = 3
	maxSizeRatio   = 0.65
)

// A valueSampler chooses between the plain and the dictionary encoding of a
// column chunk. The choice depends only on the chunk's values.
type valueSampler struct {
	// hashes and counts are a hash table with linear probing.
	hashes [4 * maxSampleSize]uint64
	counts [4 * maxSampleSize]uint16
}

var sampleSeed = maphash.MakeSeed()

// A dictionaryPlan is a decision for a dictionary. Its zero value is one against.
type dictionaryPlan struct {
	valueCount int
	// plainSize is the mean size of a value without a dictionary.
	plainSize, expectedDistinctCount float64
}

// planDictionary decides whether the column's values repeat enough for a dictionary.
func (s *valueSampler) planDictionary(c *column) dictionaryPlan {
	const minValueCount = 16
	valueCount := c.getValueCount()
	if c.physical == booleanType || valueCount < minValueCount || c.borrowedValue != nil || c.isOversized() {
		return dictionaryPlan{}
	}
	plan := dictionaryPlan{
		valueCount:            valueCount,
		plainSize:             float64(len(c.values.data)+len(c.offsets.data)) / float64(valueCount),
		expectedDistinctCount: s.estimateDistinctCount(c, valueCount),
	}
	if !plan.isProfitable(plan.expectedDistinctCount) {
		return dictionaryPlan{}
	}
	return plan
}

func (p dictionaryPlan) isProfitable(distinctCount float64) bool {
	distinctRatio := distinctCount / float64(p.valueCount)
	indexSize := float64(bits.Len(uint(distinctCount))) / 8
	return distinctRatio*minRepetitions <= 1 && distinctRatio+indexSize/p.plainSize <= maxSizeRatio
}

// isRefuted reports whether the first insertedCount values show that the dictionary
// is unprofitable. A sample underestimates the distinct values of a skewed distribution.
func (p dictionaryPlan) isRefuted(distinctCount, insertedCount int) bool {
	actual := float64(distinctCount)
	return actual > 2*p.expectedDistinctCount && !p.isProfitable(actual*float64(p.valueCount)/float64(insertedCount))
}

func (s *valueSampler) estimateDistinctCount(c *column, valueCount int) float64 {
	sampleSize := min(valueCount, max(valueCount/8, minSampleSize), maxSampleSize)
	clear(s.counts[:])
	// One value is sampled from each stratum. Its index is random, with a fixed
	// seed, because a constant stride could match the period of the values.
	random := rand.NewPCG(1, 2)
	var frequencies [4]float64 // the number of values that were sampled 1, 2, and more times
	start := 0
	for i := range sampleSize {
		end := int(int64(i+1) * int64(valueCount) / int64(sampleSize))
		index := start + int(random.Uint64()>>32*uint64(end-start)>>32)
		count := s.addHash(maphash.Bytes(sampleSeed, c.getValue(index)))
		frequencies[min(count-1, 3)]--
		frequencies[min(count, 3)]++
		start = end
	}
	singletons, doubletons := frequencies[1], frequencies[2]
	// Rare values predict the number of unseen ones: by Chao's estimator, and at
	// most if new ones keep appearing at the same rate.
	unseenCount := min(singletons*singletons/(2*doubletons+1), singletons*(float64(valueCount)/float64(sampleSize)-1))
	return singletons + doubletons + frequencies[3] + unseenCount
}

// addHash returns the number of times that hash has been added.
func (s *valueSampler) addHash(hash uint64) uint16 {
	const mask = uint64(len(s.hashes) - 1)
	slot := hash & mask
	for s.counts[slot] > 0 && s.hashes[slot] != hash {
		slot = (slot + 1) & mask
	}
	s.hashes[slot] = hash
	s.counts[slot]++
	return s.counts[slot]
}
