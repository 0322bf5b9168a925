package wire

import (
	"encoding/binary"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

// An interfaceHeader is the memory layout of an interface value. For a pointer,
// data is that pointer; for a slice or any fixed-size value, it points to a copy.
// The differential tests against encoding/binary fail if that layout changes.
type interfaceHeader struct {
	typ  uintptr
	data unsafe.Pointer
}

// A planKey holds the type addresses of a call's data and byte order. They are
// not pointers, because every argument would then escape to the heap.
type planKey struct{ dataType, orderType uintptr }

// Plans are cached in an open-addressing table, which is several times faster
// than a sync.Map. A slot is never reassigned, so colliding types cannot evict
// each other repeatedly: after maxProbes slots, a plan goes to overflowPlans.
var (
	planSlots     [1 << 10]atomic.Pointer[plan]
	overflowPlans sync.Map // from planKey to *plan
)

const maxProbes = 8

func newPlanKey(order binary.ByteOrder, data any) planKey {
	return planKey{
		dataType:  (*interfaceHeader)(unsafe.Pointer(&data)).typ,
		orderType: (*interfaceHeader)(unsafe.Pointer(&order)).typ,
	}
}

func getDataPointer(data any) unsafe.Pointer { return (*interfaceHeader)(unsafe.Pointer(&data)).data }

func (k planKey) getSlot(probe uintptr) *atomic.Pointer[plan] {
	return &planSlots[((k.dataType+k.orderType)>>5+probe)%uintptr(len(planSlots))]
}

// getPlan returns the cached plan for a call, and compiles it on first use.
func getPlan(order binary.ByteOrder, data any) *plan {
	key := newPlanKey(order, data)
	for probe := uintptr(0); probe < maxProbes; {
		switch p := key.getSlot(probe).Load(); {
		case p == nil:
			key.getSlot(probe).CompareAndSwap(nil, newPlan(key, order, reflect.TypeOf(data)))
		case p.key == key:
			return p
		default:
			probe++
		}
	}
	p, ok := overflowPlans.Load(key)
	if !ok {
		p, _ = overflowPlans.LoadOrStore(key, newPlan(key, order, reflect.TypeOf(data)))
	}
	return p.(*plan)
}

// nilCount is the element count of a nil pointer.
const nilCount = -1

// inspectArgument returns a call's plan, the address of data's first element and
// the element count. The count is 0 for a type delegated to encoding/binary.
func inspectArgument(order binary.ByteOrder, data any) (p *plan, first unsafe.Pointer, count int) {
	key := newPlanKey(order, data)
	p = key.getSlot(0).Load()
	if p == nil || p.key != key {
		p = getPlan(order, data)
	}
	first = getDataPointer(data)
	switch {
	case first == nil:
		return p, nil, nilCount
	case p.isSlice:
		slice := (*sliceHeader)(first)
		return p, slice.data, slice.len * p.elementCount
	}
	return p, first, p.elementCount
}
