package wire

import (
	"encoding/binary"
	"unsafe"
)

// A program converts elements between their memory and wire representations.
//
// It writes through raw pointers, which is safe because a compiled type holds no
// pointers, every offset comes from reflection and lies within one element, and
// callers pass count complete elements on both sides. Memory is accessed only as
// bytes, so alignment does not matter.
type program struct {
	shuffles         []shuffle // the vectorized equivalent of moves; may be nil
	groupSize        int       // elements in each pass of shuffles, or 0 if there are none
	dstSize, srcSize int
	isIdentity       bool // both representations are the same bytes
	moves            []move
}

type move struct {
	op       op
	dst, src int
	size     int      // in bytes, or for opArray in elements
	element  *program // for opArray
}

type op uint8

const (
	opCopy op = iota
	opSwap2
	opSwap4
	opSwap8
	opBool
	opZero
	opKeep
	opArray
)

// blockSize is how many bytes of elements stay in the L1 cache while each move or
// shuffle iterates over them.
const blockSize = 8 << 10

func (p *program) convertElements(dst, src unsafe.Pointer, count int) {
	switch {
	case p.isIdentity:
		copy(sliceBytes(dst, 0, count*p.dstSize), sliceBytes(src, 0, count*p.dstSize))
	case count == p.groupSize:
		p.shuffleGroup(dst, src)
	case count < p.groupSize || p.groupSize == 0 && count <= vectorSize:
		p.runMoves(dst, src, count)
	default:
		p.runBlocks(dst, src, count)
	}
}

// shuffleGroup converts groupSize elements.
func (p *program) shuffleGroup(dst, src unsafe.Pointer) {
	shuffleOne(dst, src, &p.shuffles[0], len(p.shuffles))
}

func (p *program) runBlocks(dst, src unsafe.Pointer, count int) {
	block := max(blockSize/p.srcSize&^(vectorSize-1), vectorSize)
	for done := 0; done < count; {
		d, s := unsafe.Add(dst, done*p.dstSize), unsafe.Add(src, done*p.srcSize)
		n := min(block, count-done)
		if 0 < p.groupSize && p.groupSize <= n {
			n &^= p.groupSize - 1
			dstStride, srcStride := p.groupSize*p.dstSize, p.groupSize*p.srcSize
			shuffleMany(d, s, &p.shuffles[0], len(p.shuffles), n/p.groupSize, dstStride, srcStride)
		} else {
			p.runMoves(d, s, n)
		}
		done += n
	}
}

// runMoves converts one field of all elements at a time, so that it dispatches once
// per field and not once per value.
func (p *program) runMoves(dst, src unsafe.Pointer, count int) {
	le, be := binary.LittleEndian, binary.BigEndian
	dstStep, srcStep := p.dstSize, p.srcSize
	end := count * dstStep
	for i := range p.moves {
		m := &p.moves[i]
		d, s := m.dst, m.src
		switch m.op {
		case opSwap2:
			for ; d < end; d, s = d+dstStep, s+srcStep {
				be.PutUint16((*[2]byte)(unsafe.Add(dst, d))[:], le.Uint16((*[2]byte)(unsafe.Add(src, s))[:]))
			}
		case opSwap4:
			for ; d < end; d, s = d+dstStep, s+srcStep {
				be.PutUint32((*[4]byte)(unsafe.Add(dst, d))[:], le.Uint32((*[4]byte)(unsafe.Add(src, s))[:]))
			}
		case opSwap8:
			for ; d < end; d, s = d+dstStep, s+srcStep {
				be.PutUint64((*[8]byte)(unsafe.Add(dst, d))[:], le.Uint64((*[8]byte)(unsafe.Add(src, s))[:]))
			}
		case opBool:
			for ; d < end; d, s = d+dstStep, s+srcStep {
				*(*bool)(unsafe.Add(dst, d)) = *(*byte)(unsafe.Add(src, s)) != 0
			}
		case opCopy:
			if m.size > 1 {
				p.runBulk(m, dst, src, end)
				break
			}
			for ; d < end; d, s = d+dstStep, s+srcStep {
				*(*byte)(unsafe.Add(dst, d)) = *(*byte)(unsafe.Add(src, s))
			}
		case opZero, opArray:
			p.runBulk(m, dst, src, end)
		case opKeep:
		}
	}
}

// runBulk runs the moves that call functions, which would force the loops of
// runMoves to spill their registers.
func (p *program) runBulk(m *move, dst, src unsafe.Pointer, end int) {
	for d, s := m.dst, m.src; d < end; d, s = d+p.dstSize, s+p.srcSize {
		switch m.op {
		case opCopy:
			copy(sliceBytes(dst, d, m.size), sliceBytes(src, s, m.size))
		case opZero:
			clear(sliceBytes(dst, d, m.size))
		default:
			m.element.convertElements(unsafe.Add(dst, d), unsafe.Add(src, s), m.size)
		}
	}
}

func sliceBytes(p unsafe.Pointer, offset, size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(p, offset)), size)
}
