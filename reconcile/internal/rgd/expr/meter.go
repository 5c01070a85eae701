package expr

import (
	"context"
	"fmt"
	"math"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// One unit of cost is about one call, one loop iteration, one list item, or this many bytes of text.
const (
	bytesPerRead  = 16
	bytesPerWrite = 8
)

// sharedFactor bounds the total cost of all evaluations under one Budget, as a multiple of its limit.
const sharedFactor = 10

// A Budget bounds the cost of each evaluation, and the total of all evaluations that share it. It is not safe for concurrent use.
type Budget struct {
	Limit uint64
	spent uint64
}

// maxObjectSize is the largest request that an API server accepts, in bytes.
const maxObjectSize = 3 << 20

// maxContainers bounds the maps and lists in an object. Each takes only two bytes of JSON, but hundreds in every copy in memory.
const maxContainers = 50_000

// A Size adds up the results that go into one object. It is a lower bound on the object's size.
type Size struct {
	bytes, containers int
}

// A meter counts the cost of one evaluation. The package comment says why cel-go's cost tracker is not used.
type meter struct {
	ctx     context.Context
	budget  *Budget
	spent   uint64
	charges int
	// size is set only while chargeRead measures a result that goes into an object.
	size *Size
}

// charge adds to the cost. Past a limit it panics, as cel-go's own limit does, and Eval recovers.
func (m *meter) charge(cost int) {
	m.spent += uint64(max(cost, 0))
	m.budget.spent += uint64(max(cost, 0))
	m.charges++
	switch {
	case m.spent > m.budget.Limit:
		stop("the expression is past the cost limit of %d; raise it with --cel-cost-limit", m.budget.Limit)
	case m.budget.spent/sharedFactor > m.budget.Limit:
		stop("together, the resource's expressions are past %d times the cost limit of %d; raise it with --cel-cost-limit", sharedFactor, m.budget.Limit)
	case m.charges%4096 == 0 && m.ctx.Err() != nil:
		stop("%v", m.ctx.Err())
	}
}

// countBytes adds to the object's size. The limit is needed because values that share structure can double with each copy.
func (m *meter) countBytes(bytes int) {
	if m.size == nil {
		return
	}
	if m.size.bytes += bytes; m.size.bytes > maxObjectSize {
		stop("the object grows past the size limit of %d MiB, more than an API server takes", maxObjectSize>>20)
	}
}

// countContainer charges for a map or list, and counts it towards the object's size.
func (m *meter) countContainer(entries int) {
	m.charge(entries)
	if m.size == nil {
		return
	}
	if m.size.containers++; m.size.containers > maxContainers {
		stop("the object grows past the size limit of %d maps and lists", maxContainers)
	}
}

// The minimum JSON overhead of a string, a map entry and a list item.
const quotesSize, entrySize, itemSize = len(`""`), len(":,"), len(",")

func stop(format string, args ...any) {
	panic(interpreter.EvalCancelledError{Message: fmt.Sprintf(format, args...), Cause: interpreter.CostLimitExceeded})
}

// An uncertainty is a set of flags for the ways in which a value is not fully known.
type uncertainty int

const (
	holdsUnknown uncertainty = 1 << iota
	mayGrow
)

// chargeRead charges for reading a whole value, and returns how the value is uncertain.
func (m *meter) chargeRead(value ref.Val) (d uncertainty) {
	switch v := value.(type) {
	case types.String, types.Bytes:
		m.charge(sizeOf(v) / bytesPerRead)
		m.countBytes(sizeOf(v) + quotesSize)
	case *types.Unknown:
		return holdsUnknown
	case *types.Optional:
		return m.chargeRead(unwrap(v))
	case *mapValue:
		if v.open() {
			d = mayGrow
		}
		if m.chargeReadJSON(v.data) && v.view.Forecast {
			d |= holdsUnknown
		}
	case traits.Mapper:
		m.countContainer(sizeOf(v))
		m.countBytes(sizeOf(v) * entrySize)
		for key := range each(v) {
			d |= m.chargeRead(key) | m.chargeRead(v.Get(key))
		}
	case traits.Lister:
		m.countContainer(sizeOf(v))
		m.countBytes(sizeOf(v) * itemSize)
		for item := range each(v) {
			d |= m.chargeRead(item)
		}
	}
	return d
}

func (m *meter) chargeReadJSON(data any) (hasUnknown bool) {
	switch d := data.(type) {
	case string:
		m.charge(len(d) / bytesPerRead)
		if d == field.Unknown {
			return true
		}
		m.countBytes(len(d) + quotesSize)
	case map[string]any:
		m.countContainer(len(d))
		for key, value := range d {
			m.countBytes(len(key) + quotesSize + entrySize)
			hasUnknown = m.chargeReadJSON(value) || hasUnknown
		}
	case []any:
		m.countContainer(len(d))
		m.countBytes(len(d) * itemSize)
		for _, item := range d {
			hasUnknown = m.chargeReadJSON(item) || hasUnknown
		}
	}
	return hasUnknown
}

// hasUnknown reports whether a value contains an unknown. It charges nothing.
func hasUnknown(value ref.Val) bool {
	free := meter{ctx: context.Background(), budget: &Budget{Limit: math.MaxUint64}}
	return free.chargeRead(value)&holdsUnknown != 0
}

// sizeOf returns the bytes of a string, or the number of entries in a container.
func sizeOf(value ref.Val) int {
	switch v := value.(type) {
	case types.String:
		return len(v)
	case types.Bytes:
		return len(v)
	case traits.Sizer:
		n, _ := v.Size().(types.Int)
		return int(n)
	}
	return 0
}

// product multiplies sizes without overflowing.
func product(a, b int) int {
	const huge = math.MaxInt / 4
	if a > 0 && b > huge/a {
		return huge
	}
	return a * b
}
