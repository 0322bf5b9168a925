package wire

const (
	vectorSize = 16
	// maxShuffledSize is the largest element size for which shuffles are compiled.
	maxShuffledSize = 1 << 10
	// zeroIndex selects a zero byte, on both amd64 and arm64.
	zeroIndex = 0x80
)

// A shuffle produces 16 bytes of an element from two 16-byte loads of its source,
// replacing several moves. The assembly depends on this layout.
type shuffle struct {
	indexes  [2][vectorSize]byte // per load: the source index of each output byte
	maxValue [vectorSize]byte    // clamps each byte; 1 converts it to a bool
	src      [2]uint32
	dst      uint64
}

// An origin is the source of one output byte of a program.
type origin struct {
	src      int
	maxValue byte // 0 for padding and blanks, which have no source
}

// compileShuffles returns shuffles equivalent to p's moves, or nil if there are
// none. Every load and store stays within one element.
func compileShuffles(p *program) []shuffle {
	if min(p.dstSize, p.srcSize) < vectorSize || max(p.dstSize, p.srcSize) > maxShuffledSize || !canShuffle() {
		return nil
	}
	origins := make([]origin, p.dstSize)
	if !p.traceOrigins(origins, 0) {
		return nil
	}
	var shuffles []shuffle
	for done := 0; done < p.dstSize; {
		// The last bytes of a shuffle may be invalid; the next one overwrites them.
		offset := min(done, p.dstSize-vectorSize)
		s, validCount := newShuffle(origins[offset:offset+vectorSize], p.srcSize)
		if offset+validCount <= done {
			return nil
		}
		s.dst, done = uint64(offset), offset+validCount
		shuffles = append(shuffles, s)
	}
	return shuffles
}

// newShuffle returns the shuffle for the longest prefix of origins that two
// loads can supply, and the length of that prefix.
func newShuffle(origins []origin, srcSize int) (s shuffle, validCount int) {
	for validCount = len(origins); ; validCount-- {
		s = shuffle{}
		for load := range s.indexes {
			// Each load starts at the lowest source byte not yet covered.
			first := srcSize - vectorSize
			for i, o := range origins[:validCount] {
				if o.maxValue != s.maxValue[i] {
					first = min(first, o.src)
				}
			}
			s.src[load] = uint32(first)
			for i, o := range origins {
				s.indexes[load][i] = zeroIndex
				if i < validCount && o.maxValue != s.maxValue[i] && o.src < first+vectorSize {
					s.indexes[load][i], s.maxValue[i] = byte(o.src-first), o.maxValue
				}
			}
		}
		complete := true
		for i, o := range origins[:validCount] {
			complete = complete && o.maxValue == s.maxValue[i]
		}
		if complete {
			return s, validCount
		}
	}
}

// traceOrigins fills in the origins of an element whose source offset is base. It
// reports false if the element has bytes that must not be written.
func (p *program) traceOrigins(origins []origin, base int) bool {
	for _, m := range p.moves {
		for i := range m.size {
			switch m.op {
			case opCopy:
				origins[m.dst+i] = origin{src: base + m.src + i, maxValue: 0xff}
			case opSwap2, opSwap4, opSwap8:
				origins[m.dst+i] = origin{src: base + m.src + m.size - 1 - i, maxValue: 0xff}
			case opBool:
				origins[m.dst] = origin{src: base + m.src, maxValue: 1}
			case opArray:
				if !m.element.traceOrigins(origins[m.dst+i*m.element.dstSize:], base+m.src+i*m.element.srcSize) {
					return false
				}
			case opKeep:
				return false
			case opZero:
			}
		}
	}
	return true
}
