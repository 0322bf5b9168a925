package wire

type direction bool

const (
	encoding direction = false
	decoding direction = true
)

// compileProgram returns the program that converts l in one direction. With
// swapBytes, it reverses the bytes of each number.
func compileProgram(l *layout, dir direction, swapBytes bool) program {
	p := compileMoves(l, dir, swapBytes)
	p.isIdentity = len(p.moves) == 1 && p.moves[0].op == opCopy && p.moves[0].size == l.memSize
	groupSize, moves := 1, p
	if l.wireSize < vectorSize {
		// Elements too small for a vector are shuffled several at a time.
		groupSize = vectorSize
		group := &layout{memSize: l.memSize * groupSize}
		group.addElements(l, groupSize, 0)
		moves = compileMoves(group, dir, swapBytes)
	}
	p.shuffles = compileShuffles(&moves)
	if p.shuffles != nil {
		p.groupSize = groupSize
	}
	return p
}

func compileMoves(l *layout, dir direction, swapBytes bool) program {
	p := program{dstSize: l.wireSize, srcSize: l.memSize}
	if dir == decoding {
		p.dstSize, p.srcSize = p.srcSize, p.dstSize
	}
	for _, f := range l.fields {
		m := move{op: opCopy, dst: f.wireOffset, src: f.memOffset, size: f.size}
		if dir == decoding {
			m.dst, m.src = m.src, m.dst
		}
		switch {
		case f.kind == kindArray:
			if element := compileProgram(f.element, dir, swapBytes); !element.isIdentity {
				m.op, m.element, m.size = opArray, &element, f.count
			}
		case f.kind == kindBlank && dir == decoding:
			m.op = opKeep
		case f.kind == kindBlank:
			m.op = opZero
		case f.kind == kindBool:
			if dir == decoding {
				m.op = opBool
			}
		case swapBytes && f.size > 1:
			m.op = [...]op{2: opSwap2, 4: opSwap4, 8: opSwap8}[f.size]
		}
		p.addMove(m)
	}
	return p
}

// addMove appends m, and merges adjacent copies.
func (p *program) addMove(m move) {
	if n := len(p.moves); n > 0 {
		last := &p.moves[n-1]
		isAdjacent := last.dst+last.size == m.dst && last.src+last.size == m.src
		if isAdjacent && m.op == opCopy && last.op == opCopy {
			last.size += m.size
			return
		}
	}
	p.moves = append(p.moves, m)
}
