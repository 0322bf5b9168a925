package wire

import "math/bits"

// An outputByte is one byte of output: a constant, or a copy from the value.
type outputByte struct {
	isCopy    bool
	constant  byte
	srcOffset int
}

type templateCompiler struct {
	template
	valueSize int
	offset    int          // of the next output byte, excluding variables
	pending   []outputByte // the bytes before offset that no operation writes yet
}

// compileTemplate returns nil if s needs the general encoder. valueSize is the
// size in memory of the type that s describes.
func compileTemplate(s *schema, order Order, valueSize int) *template {
	if valueSize < wordSize || s.minSize == 0 || s.minSize > maxTemplateFixedSize {
		return nil
	}
	c := templateCompiler{template: template{fixedSize: s.minSize, order: order}, valueSize: valueSize}
	if !c.addSchema(s) || len(c.variables) > maxTemplateVariables {
		return nil
	}
	c.flushPending()
	return &c.template
}

func (c *templateCompiler) getPosition(offset int) position {
	return position{offset: offset, variableCount: len(c.variables)}
}

func (c *templateCompiler) addSchema(s *schema) bool {
	for i := range s.steps {
		c.addConstants(s.steps[i].literal)
		if !c.addStep(&s.steps[i]) {
			return false
		}
	}
	return true
}

func (c *templateCompiler) addStep(st *step) bool {
	switch st.kind {
	case stepLiteralOnly:
	case stepPadding:
		c.addConstants(make([]byte, st.size))
	case stepUint8, stepUint16, stepUint32, stepUint64, stepByteArray:
		if st.minBodySize >= blockCopySize {
			c.addBlocks(int(st.offset), st.minBodySize)
			break
		}
		for i := range st.minBodySize {
			if st.kind != stepByteArray && c.order != nativeOrder {
				i = st.minBodySize - 1 - i
			}
			c.addByte(outputByte{isCopy: true, srcOffset: int(st.offset) + i})
		}
	case stepFixed:
		origins := make([]origin, st.fixed.wireSize)
		st.fixed.encoder.traceOrigins(origins, int(st.offset))
		for _, o := range origins {
			c.addByte(outputByte{isCopy: o.maxValue != 0, srcOffset: o.src})
		}
	case stepBytes, stepString, stepNested:
		return c.addDelimited(st)
	default:
		return false
	}
	return true
}

func (c *templateCompiler) addDelimited(st *step) bool {
	hasPrefix := st.delimiter != byEndOfInput
	length := lengthOp{position: c.getPosition(c.offset), width: st.prefix.getWidth()}
	if length.width == PrefixUvarint {
		return false
	}
	if hasPrefix {
		c.addConstants(zeros[:st.prefix.getMinSize()])
	}
	if st.kind != stepNested {
		c.flushPending()
		c.variables = append(c.variables, copyOp{position: c.getPosition(c.offset), srcOffset: int(st.offset)})
	} else if !c.addSchema(st.element) {
		return false
	}
	if hasPrefix {
		length.endVariableCount = len(c.variables)
		length.minValue, _ = st.prefix.encodeLength(st.minBodySize)
		length.maxValue = length.width.getMaxLength()
		c.lengths = append(c.lengths, length)
	}
	return true
}

func (c *templateCompiler) addConstants(constants []byte) {
	for _, constant := range constants {
		c.addByte(outputByte{constant: constant})
	}
}

func (c *templateCompiler) addByte(b outputByte) {
	c.pending = append(c.pending, b)
	c.offset++
}

// addBlocks copies a byte array. Its last block may overlap the one before.
func (c *templateCompiler) addBlocks(srcOffset, size int) {
	c.flushPending()
	for copied := 0; copied < size; copied += blockCopySize {
		start := min(copied, size-blockCopySize)
		c.blocks = append(c.blocks, copyOp{position: c.getPosition(c.offset + start), srcOffset: srcOffset + start})
	}
	c.offset += size
}

// flushPending covers the pending bytes greedily, with the longest wordOp first.
func (c *templateCompiler) flushPending() {
	for len(c.pending) > 0 {
		offset := c.offset - len(c.pending)
		ops, size := &c.words, min(wordSize, len(c.pending))
		if offset+wordSize > c.fixedSize {
			ops, size = &c.tailBytes, 1
		}
		op, ok := findWordOp(c.pending[:size], c.valueSize)
		for !ok { // a single byte always has a wordOp
			size--
			op, ok = findWordOp(c.pending[:size], c.valueSize)
		}
		op.position = c.getPosition(offset)
		*ops = append(*ops, op)
		c.pending = c.pending[size:]
	}
}

// findWordOp searches for a load, byte swap and rotation that produce output.
func findWordOp(output []outputByte, valueSize int) (wordOp, bool) {
	var op wordOp
	loadOffset := valueSize - wordSize
	for i, b := range output {
		if b.isCopy {
			op.mask |= 0xff << (8 * i)
			loadOffset = min(loadOffset, b.srcOffset)
		} else {
			op.constant |= uint64(b.constant) << (8 * i)
		}
	}
	op.srcOffset = loadOffset
	// Each byte of these words holds its index within the load.
	const identity = 0x0706050403020100
	var expected uint64
	for i, b := range output {
		if b.isCopy {
			expected |= uint64(min(b.srcOffset-loadOffset, wordSize)) << (8 * i)
		}
	}
	for _, word := range []uint64{identity, bits.ReverseBytes64(identity)} {
		for rotation := 0; rotation < 64; rotation += 8 {
			if bits.RotateLeft64(word, rotation)&op.mask == expected {
				op.swapBytes, op.rotation = word != identity, rotation
				return op, true
			}
		}
	}
	return wordOp{}, false
}
