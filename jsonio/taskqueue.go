package jsonio

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// A taskQueue runs tasks concurrently and returns them in submission order. It is a
// ring of reusable slots, which bounds memory. Only one goroutine may call its methods.
type taskQueue[T any] struct {
	run          func(*T)
	slots        []taskSlot[T]
	head, length int
}

type taskSlot[T any] struct {
	task     T
	running  sync.WaitGroup
	panicErr error
}

// newTaskQueue allows enough tasks per core that workers do not idle while the
// caller processes the oldest result.
func newTaskQueue[T any](run func(*T)) *taskQueue[T] {
	return &taskQueue[T]{run: run, slots: make([]taskSlot[T], min(8*runtime.GOMAXPROCS(0), 256))}
}

func (q *taskQueue[T]) isFull() bool  { return q.length == len(q.slots) }
func (q *taskQueue[T]) isEmpty() bool { return q.length == 0 }

func (q *taskQueue[T]) getNextSlot() *taskSlot[T] { return &q.slots[(q.head+q.length)%len(q.slots)] }

// getNextTask returns the task that startNextTask will run. The queue must not be full.
func (q *taskQueue[T]) getNextTask() *T { return &q.getNextSlot().task }

func (q *taskQueue[T]) startNextTask() {
	slot := q.getNextSlot()
	q.length++
	slot.running.Go(func() {
		defer func() {
			if value := recover(); value != nil {
				slot.panicErr = fmt.Errorf("jsonio: panic in worker goroutine: %v\n\n%s", value, debug.Stack())
			}
		}()
		q.run(&slot.task)
	})
}

// waitForOldest removes and returns the oldest task, which is valid until its slot
// is reused. A panic in the task is raised here, where the caller can recover it.
func (q *taskQueue[T]) waitForOldest() *T {
	slot := &q.slots[q.head]
	q.head = (q.head + 1) % len(q.slots)
	q.length--
	slot.running.Wait()
	if slot.panicErr != nil {
		panic(slot.panicErr)
	}
	return &slot.task
}

// discardAll waits for every running task and empties the queue.
func (q *taskQueue[T]) discardAll() {
	for i := range q.slots {
		q.slots[i].running.Wait()
		q.slots[i].panicErr = nil
	}
	q.length = 0
}
