package record

import (
	"bytes"
	"math/bits"
	"unicode/utf8"
)

// MaxInferredPrecision is the largest precision of an inferred Decimal.
const MaxInferredPrecision = 38

// An Inference chooses the static type of a Dynamic column from its cells.
//
// Only the declared kinds Dynamic (none), Decimal, Date, Timestamp, TimestampTZ
// and Bytes depend on the cells. For any other, such as Int64, Float64 and Text,
// or if Type.IsDeclaredFinal is set, IsFinal is true from the start and the result
// is the declared type. A cell that ConvertDynamic then rejects is a value error.
//
// Otherwise the result is the first of these to which every cell converts
// exactly, and in which different values remain different:
//
//  1. The declared type, a wider Decimal for a Decimal, or another temporal kind for a temporal one.
//  2. The kind of all the cells, or Int64, Uint64, Float64 or Decimal for mixed numbers.
//  3. Text.
//  4. JSON, if a text might equal the text of a number or a blob, as '1' does beside 1.
//
// The result does not depend on the order of the cells.
type Inference struct {
	declared        Type
	isDeclaredFinal bool
	// seenKinds has one bit for each kind of cell.
	seenKinds uint32
	// rejectedKinds has one bit for each numeric kind to which some number does not convert.
	rejectedKinds uint32
	// integerDigits and fractionDigits are the maximum counts among the numbers.
	integerDigits, fractionDigits int
	timeLayouts                   timeLayoutSet

	hasNumericText, hasHexText bool
	// textClasses and blobClasses are the unions of classifyBytes, if the declared kind is Bytes.
	textClasses, blobClasses uint64

	scratch []byte
}

// NewInference returns the inference of a column. declared is the Dynamic
// column's own Type or, equivalently, a Type whose Kind is the declared kind.
func NewInference(declared Type) *Inference {
	kind := declared.Kind
	if kind == Dynamic {
		kind = declared.Declared
	}
	dependsOnCells := kind == Dynamic || kind == Decimal || kind == Bytes || kind.IsTemporal()
	return &Inference{
		declared:        Type{Kind: kind, Precision: declared.Precision, Scale: declared.Scale},
		isDeclaredFinal: !dependsOnCells || declared.IsDeclaredFinal && kind != Dynamic,
	}
}

const numberKinds = 1<<(Decimal+1) - 1<<Int16

// IsFinal reports whether later cells cannot change the result of GetType.
func (n *Inference) IsFinal() bool {
	return n.isDeclaredFinal || n.hasNumericText && n.seenKinds&numberKinds != 0
}

// AddCell inspects a borrowed Dynamic cell, which is nil for NULL. It allocates nothing per cell.
func (n *Inference) AddCell(cell []byte) {
	if len(cell) == 0 || n.IsFinal() {
		return
	}
	kind, value := SplitDynamic(cell)
	n.seenKinds |= 1 << kind
	switch {
	case kind.IsNumber():
		n.addNumber(cell)
	case kind == Bytes && n.declared.Kind == Bytes:
		n.blobClasses |= classifyBytes(value)
	case kind == Text:
		n.hasNumericText = n.hasNumericText || isNumberText(value)
		n.hasHexText = n.hasHexText || bytes.HasPrefix(value, []byte(`\x`))
		if n.declared.Kind == Bytes {
			n.textClasses |= classifyBytes(value)
		}
		if n.declared.Kind.IsTemporal() {
			n.timeLayouts.addText(value)
		}
	}
}

// classifyBytes returns one bit, from the length and the UTF-8 validity. Equal values have the same bit.
func classifyBytes(value []byte) uint64 {
	if utf8.Valid(value) {
		return 1 << (len(value) % 32)
	}
	return 1 << (32 + len(value)%32)
}

func (n *Inference) addNumber(cell []byte) {
	for _, kind := range [...]Kind{Int64, Uint64, Float64, Decimal} {
		if n.rejectedKinds&(1<<kind) != 0 {
			continue
		}
		var isExact bool
		n.scratch, isExact = ConvertDynamic(n.scratch[:0], cell, Type{Kind: kind})
		if isExact && kind == Decimal {
			integerDigits, fractionDigits := countDecimalDigits(n.scratch)
			n.integerDigits = max(n.integerDigits, integerDigits)
			n.fractionDigits = max(n.fractionDigits, fractionDigits)
			isExact = n.integerDigits+n.fractionDigits <= max(MaxInferredPrecision, n.declared.Precision)
		}
		if !isExact {
			n.rejectedKinds |= 1 << kind
		}
	}
}

// GetType returns the type for the cells so far. Only Kind, Precision and Scale
// are set, and Kind is never Dynamic.
func (n *Inference) GetType() Type {
	if n.isDeclaredFinal {
		return n.declared
	}
	if n.seenKinds&^numberKinds == 0 {
		if numberType, ok := n.getNumberType(); ok {
			return numberType
		}
	}
	const textAndBytes = 1<<Text | 1<<Bytes
	mayEqualBlob := n.textClasses&n.blobClasses != 0
	switch {
	case n.seenKinds == 0 && n.declared.Kind == Dynamic:
		return Type{Kind: Text}
	case n.seenKinds == 0:
		return n.declared
	case n.declared.Kind == Bytes && n.seenKinds&^textAndBytes == 0 && !mayEqualBlob:
		return n.declared
	case n.seenKinds == 1<<Text && n.declared.Kind.IsTemporal():
		return Type{Kind: n.timeLayouts.getKind(n.declared.Kind)}
	case bits.OnesCount32(n.seenKinds) == 1 && n.seenKinds != 1<<Decimal:
		return Type{Kind: Kind(bits.TrailingZeros32(n.seenKinds))}
	case n.hasNumericText && n.seenKinds&numberKinds != 0, n.hasHexText && n.seenKinds&(1<<Bytes) != 0:
		return Type{Kind: JSON}
	}
	return Type{Kind: Text}
}

// getNumberType returns the type of a column that has only numbers.
func (n *Inference) getNumberType() (numberType Type, ok bool) {
	isAccepted := func(kind Kind) bool { return n.rejectedKinds&(1<<kind) == 0 }
	declared := n.declared
	wideDecimal := Type{Kind: Decimal, Precision: MaxInferredPrecision, Scale: n.fractionDigits}
	fitsWideDecimal := isAccepted(Decimal) && n.integerDigits+n.fractionDigits <= MaxInferredPrecision
	hasFloats := n.seenKinds&(1<<Float32|1<<Float64) != 0
	switch {
	case declared.Kind == Decimal && isAccepted(Decimal) && declared.hasRoom(n.integerDigits, n.fractionDigits):
		return declared, true
	case (declared.Kind == Decimal || n.seenKinds&(1<<Decimal) != 0) && fitsWideDecimal:
		return wideDecimal, true
	case n.seenKinds == 0:
		return Type{}, false
	case n.seenKinds == 1<<Float32, n.seenKinds == 1<<Uint64:
		return Type{Kind: Kind(bits.TrailingZeros32(n.seenKinds))}, true
	case !hasFloats && isAccepted(Int64):
		return Type{Kind: Int64}, true
	case !hasFloats && isAccepted(Uint64):
		return Type{Kind: Uint64}, true
	case hasFloats && isAccepted(Float64):
		return Type{Kind: Float64}, true
	}
	return wideDecimal, fitsWideDecimal
}

// isNumberText reports whether text might be the text of a number.
func isNumberText(text []byte) bool {
	const maxLength = 1100 // a Decimal with the largest precision that a source declares
	if len(text) > maxLength {
		return false
	}
	mantissa, exponent, hasExponent := bytes.Cut(text, []byte("e"))
	if hasExponent && !isDigits(bytes.TrimLeft(exponent, "+-")) {
		return false
	}
	return IsDecimal(mantissa)
}
