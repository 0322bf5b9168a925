package wire

import (
	"runtime"
	"unsafe"
)

// Outside its fast path, encoding/binary converts each float32 to float64 and back,
// which alters a signalling NaN in a processor-specific way. That case is too rare
// to emulate, so a value that holds one is delegated to encoding/binary.

// float32Offsets locates the float32 fields of an element.
type float32Offsets struct {
	offsets     []int
	arrays      []float32Array
	elementSize int
}

type float32Array struct {
	offset, count int
	element       float32Offsets
}

func findFloat32s(l *layout) float32Offsets {
	fs := float32Offsets{elementSize: l.memSize}
	for _, f := range l.fields {
		switch f.kind {
		case kindFloat32:
			fs.offsets = append(fs.offsets, f.memOffset)
		case kindArray:
			if element := findFloat32s(f.element); element.offsets != nil || element.arrays != nil {
				fs.arrays = append(fs.arrays, float32Array{offset: f.memOffset, count: f.count, element: element})
			}
		}
	}
	return fs
}

// hasSignallingNaN reports whether any of count elements holds a signalling NaN.
func (fs *float32Offsets) hasSignallingNaN(base unsafe.Pointer, count int) bool {
	size := fs.elementSize
	for _, offset := range fs.offsets {
		for ; offset < count*size; offset += size {
			if isSignallingNaN(unsafe.Add(base, offset)) {
				return true
			}
		}
	}
	for _, a := range fs.arrays {
		for i := range count {
			if a.element.hasSignallingNaN(unsafe.Add(base, i*size+a.offset), a.count) {
				return true
			}
		}
	}
	return false
}

// hasSignallingField is an inlinable hasSignallingNaN for one element without
// arrays.
func (fs *float32Offsets) hasSignallingField(base unsafe.Pointer) bool {
	for _, offset := range fs.offsets {
		if isSignallingNaN(unsafe.Add(base, offset)) {
			return true
		}
	}
	return false
}

func isSignallingNaN(float unsafe.Pointer) bool {
	const sign, infinity, quiet = 1 << 31, 0x7f800000, 0x00400000
	magnitude := *(*uint32)(float) &^ sign
	if runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" {
		return magnitude-(infinity+1) < quiet-1
	}
	return magnitude > infinity // MIPS and RISC-V alter quiet NaNs too
}
