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

// A unit of cost is about one call, one turn of a loop, one item of a list, or
// so many bytes of text.
const (
	bytesPerRead  = 16
	bytesPerWrite = 8
)

// sharedFactor is how many times the limit all evaluations under one Budget
// may cost together.
const sharedFactor = 10

// A Budget bounds the cost of each evaluation, and of all that share it, such
// as those for the members of a collection. It is not safe for concurrent use.
type Budget struct {
	Limit uint64
	spent uint64
}

// maxObjectSize is the largest request that an API server takes, in bytes.
const maxObjectSize = 3 << 20

// maxContainers bounds the maps and lists of an object. One takes two bytes of JSON, and hundreds in each copy in memory.
const maxContainers = 50_000

// A Size adds up the results that go into one object. It never counts too many.
type Size struct {
	bytes, containers int
}

// A meter counts the cost of one evaluation. cel-go's own charges for a call
// only after it has run, and takes quadratic time over a long loop.
type meter struct {
	ctx     context.Context
	budget  *Budget
	spent   uint64
	charges int
	// size is set while a result is weighed that goes into an object.
	size *Size
}

// charge ends the evaluation, as cel-go's own limit does, by a panic that Eval recovers.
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

// countBytes counts bytes of a result. Values that share their parts can double with each copy.
func (m *meter) countBytes(bytes int) {
	if m.size == nil {
		return
	}
	if m.size.bytes += bytes; m.size.bytes > maxObjectSize {
		stop("the object grows past the size limit of %d MiB, more than an API server takes", maxObjectSize>>20)
	}
}

// countContainer charges for a map or a list of a result, and counts it.
func (m *meter) countContainer(entries int) {
	m.charge(entries)
	if m.size == nil {
		return
	}
	if m.size.containers++; m.size.containers > maxContainers {
		stop("the object grows past the size limit of %d maps and lists", maxContainers)
	}
}

// The least JSON around a text, in an entry of a map, and after an item of a list.
const quotesSize, entrySize, itemSize = len(`""`), len(":,"), len(",")

func stop(format string, args ...any) {
	panic(interpreter.EvalCancelledError{Message: fmt.Sprintf(format, args...), Cause: interpreter.CostLimitExceeded})
}

// A uncertainty says in what ways a value is not fully known.
type uncertainty int

const (
	holdsUnknown uncertainty = 1 << iota
	mayGrow
)

// chargeRead charges for reading all of a value.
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

// hasUnknown looks through a value without a limit.
func hasUnknown(value ref.Val) bool {
	free := meter{ctx: context.Background(), budget: &Budget{Limit: math.MaxUint64}}
	return free.chargeRead(value)&holdsUnknown != 0
}

// sizeOf counts the bytes of a text or the entries of a container.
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
