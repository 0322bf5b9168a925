package readall

import "syscall"

// adviseHugePages asks the kernel to back a large slice with huge pages, since
// faulting in small ones costs more than the read that fills them. The advice
// outlives the slice, so it is given only for whole huge pages within it.
func adviseHugePages(p []byte) {
	if len(p) < 4*hugePageSize {
		return
	}
	p = p[getHugePageDistance(p):]
	// A kernel without huge pages returns an error; the read is only slower.
	_ = syscall.Madvise(p[:len(p)&^(hugePageSize-1)], syscall.MADV_HUGEPAGE)
}
