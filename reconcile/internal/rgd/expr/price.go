package expr

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// chargeCall charges for a call, and reports whether all the data that the call reads is known.
func (e *evaluation) chargeCall(function string, args []ref.Val) bool {
	e.charge(1 + surcharge(function, args))
	switch function {
	case operators.Equals, operators.NotEquals:
		if args[0] == types.NullValue || args[1] == types.NullValue {
			return true
		}
	case operators.Add:
		if list, ok := args[0].(*listValue); !ok || !list.unordered() {
			e.chargeAddition(args[0], args[1])
			return true
		}
	case operators.In:
		if m, ok := args[1].(traits.Mapper); ok && args[0].Type() != types.BytesType { // see checkedKey
			value, found := m.Find(args[0])
			return e.chargeRead(args[0]) == 0 && (!found || !types.IsUnknown(value))
		}
	case mapInsert:
		if len(args) == 3 {
			return true
		}
		e.charge(sizeOf(args[1]))
		return e.keysKnown(args[1])
	case conditionName:
		e.chargeRead(member(member(args[0], "status"), "conditions"))
		return true
	case "merge":
		e.charge(sizeOf(args[0]) + sizeOf(args[1]))
		return !slices.ContainsFunc(args, isOpen)
	case "size", "first", "last", loopRange:
		if isMap(args[0]) && function == loopRange {
			e.charge(sizeOf(args[0]))
		} else if text, ok := args[0].(types.String); ok {
			e.chargeRead(text)
		}
		return e.keysKnown(args[0])
	case "slice", "reverse", "lists.setAtIndex", "lists.insertAtIndex", "lists.removeAtIndex":
		e.charge(sizeOf(args[0]))
		return e.keysKnown(args[0])
	case sortByKeys:
		args = args[1:]
	}
	var d uncertainty
	for _, arg := range args {
		d |= e.chargeRead(arg)
	}
	return d == 0
}

// chargeAddition charges for the whole concatenated list, although CEL concatenates lazily. For a loop's accumulator, which grows in
// place, it charges only for the new items.
func (e *evaluation) chargeAddition(a, b ref.Val) {
	switch a.(type) {
	case traits.MutableLister:
		e.charge(sizeOf(b))
	case traits.Lister:
		e.charge(sizeOf(a) + sizeOf(b))
	}
}

func (e *evaluation) chargeResult(result ref.Val) {
	switch result.(type) {
	case types.String, types.Bytes:
		e.charge(sizeOf(result) / bytesPerWrite)
	}
}

func isOpen(value ref.Val) bool {
	m, ok := value.(*mapValue)
	return ok && m.open()
}

// keysKnown reports whether the size and keys of a value are known. They are not if an entry is unknown, as it may be omit().
func (e *evaluation) keysKnown(value ref.Val) bool {
	container, ok := value.(traits.Iterable)
	if !e.forecast || !ok {
		return true
	}
	e.charge(sizeOf(value) / bytesPerRead)
	for entry := range each(container) {
		if m, ok := value.(traits.Mapper); ok {
			entry = m.Get(entry)
		}
		if types.IsUnknown(entry) {
			return false
		}
	}
	return !isOpen(value)
}

// surcharge returns the extra cost of a call whose work or result can be far larger than its arguments.
func surcharge(function string, args []ref.Val) int {
	text := func(i int) string {
		s, _ := args[min(i, len(args)-1)].(types.String)
		return string(s)
	}
	switch function {
	case "lists.range":
		n, _ := args[0].(types.Int)
		return product(2, max(int(n), 0))
	case "random.seededString":
		n, _ := args[0].(types.Int)
		return int(n) / bytesPerWrite
	case "replace":
		return product(strings.Count(text(0), text(1)), len(text(2))) / bytesPerWrite
	case "join":
		return product(sizeOf(args[0]), len(text(1))) / bytesPerWrite
	case "split":
		return strings.Count(text(0), text(1))
	case "json.unmarshal":
		return len(text(0)) / 2
	case "format":
		return formatSurcharge(text(0))
	case "distinct":
		return product(sizeOf(args[0]), sizeOf(args[0])) / 4
	case "sort", sortByKeys:
		return product(sizeOf(args[0]), 4)
	case "indexOf", "lastIndexOf":
		return product(len(text(0)), len(text(1))) / 256
	case "matches", "find":
		return setupCost + product(len(text(0))/bytesPerRead+4, len(text(1))/8+1)
	case "findAll":
		return setupCost + product(len(text(0))/4+4, len(text(1))/8+2)
	case "quantity", "isQuantity":
		return exponentSurcharge(text(0))
	}
	if _, isTime := args[0].(types.Timestamp); isTime && strings.HasPrefix(function, "get") && len(args) == 2 {
		return setupCost
	}
	return 0
}

// setupCost is the cost of compiling a regular expression or loading a time zone.
const setupCost = 30

// formatSurcharge returns the cost of the digits that precisions such as %.9f produce.
func formatSurcharge(format string) (cost int) {
	for _, clause := range strings.Split(format, "%.")[1:] {
		cost += min(leadingNumber(clause), 1<<30) / bytesPerWrite
	}
	return cost
}

// exponentSurcharge returns the cost of the digits that a quantity such as 1e9 expands to.
func exponentSurcharge(quantity string) int {
	_, exponent, _ := strings.Cut(strings.ToLower(quantity), "e")
	digits := leadingNumber(strings.TrimLeft(exponent, "+-")) + len(quantity)
	return product(digits, digits) / 256
}

func leadingNumber(text string) (n int) {
	for _, c := range text {
		if c < '0' || c > '9' {
			break
		}
		n = product(n, 10) + int(c-'0')
	}
	return n
}
