package expr

import (
	"crypto/md5" //nolint:gosec // hash.md5 is part of the language
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash"
	"hash/fnv"
	"maps"
	"reflect"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// kroFunctions declares the functions that kro adds to CEL. CEL checks the declared argument types, so the bindings can assert them.
func kroFunctions() []cel.EnvOption {
	function := func(name string, result *cel.Type, binding cel.OverloadOpt, args ...*cel.Type) cel.EnvOption {
		return cel.Function(name, cel.Overload("kro_"+name, args, result, binding))
	}
	method := func(name string, t *cel.Type, binding func(a, b ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.MemberOverload("kro_"+name, []*cel.Type{t, t}, t, cel.BinaryBinding(binding)))
	}
	item := cel.TypeParamType("T")
	list := cel.ListType(item)
	return []cel.EnvOption{
		function("omit", cel.DynType, cel.FunctionBinding(func(...ref.Val) ref.Val { return omitValue{} })),
		function("random.seededString", cel.StringType, cel.BinaryBinding(seededString), cel.IntType, cel.StringType),
		function("random.seededInt", cel.IntType, cel.FunctionBinding(seededInt), cel.IntType, cel.IntType, cel.StringType),
		function("hash.fnv64a", cel.BytesType, digest(func() hash.Hash { return fnv.New64a() }), cel.StringType),
		function("hash.md5", cel.BytesType, digest(md5.New), cel.StringType),
		function("hash.sha256", cel.BytesType, digest(sha256.New), cel.StringType),
		function("json.marshal", cel.StringType, cel.UnaryBinding(marshal), cel.DynType),
		function("json.unmarshal", cel.DynType, cel.UnaryBinding(unmarshal), cel.StringType),
		function("lists.setAtIndex", list, splice("lists.setAtIndex", 1), list, cel.IntType, item),
		function("lists.insertAtIndex", list, splice("lists.insertAtIndex", 0), list, cel.IntType, item),
		function("lists.removeAtIndex", list, splice("lists.removeAtIndex", 1), list, cel.IntType),
		method("merge", cel.MapType(cel.TypeParamType("K"), cel.TypeParamType("V")), merge),
		method("deepMerge", cel.DynType, deepMerge),
	}
}

// seededPeriod is the number of 32-bit words in a SHA-256 digest, after which seededString repeats. The repetition must stay,
// because users have derived passwords from the function.
const seededPeriod = sha256.Size / 4

func seededString(length, seed ref.Val) ref.Val {
	const alphabet = "0123456789abcdefghijklmnopqrstuvwxyz"
	if length.(types.Int) <= 0 {
		return types.NewErr("random.seededString: the length must be positive")
	}
	sum := sha256.Sum256([]byte(seed.(types.String)))
	text := make([]byte, length.(types.Int))
	for i := range text {
		text[i] = alphabet[binary.BigEndian.Uint32(sum[i%seededPeriod*4:])%uint32(len(alphabet))]
	}
	return types.String(text)
}

func seededInt(args ...ref.Val) ref.Val {
	low, high := args[0].(types.Int), args[1].(types.Int)
	if low >= high {
		return types.NewErr("random.seededInt: min must be less than max")
	}
	sum := sha256.Sum256([]byte(args[2].(types.String)))
	return low + types.Int(binary.BigEndian.Uint64(sum[:])%uint64(high-low)) //nolint:gosec // wraps on purpose
}

func digest(newHash func() hash.Hash) cel.OverloadOpt {
	return cel.UnaryBinding(func(text ref.Val) ref.Val {
		h := newHash()
		h.Write([]byte(text.(types.String)))
		return types.Bytes(h.Sum(nil))
	})
}

func marshal(value ref.Val) ref.Val {
	data, err := converter{keepOmitted: true}.convert(value)
	var text []byte
	if err == nil {
		text, err = json.Marshal(data)
	}
	if err != nil {
		return types.NewErr("json.marshal: %v", err)
	}
	return types.String(text)
}

func unmarshal(text ref.Val) ref.Val {
	var data any
	if err := json.Unmarshal([]byte(text.(types.String)), &data); err != nil {
		return types.NewErr("json.unmarshal: %v", err)
	}
	return View{}.NativeToValue(data)
}

// splice returns a binding that replaces the given number of list items, at the index argument, with the remaining arguments.
func splice(name string, removed int) cel.OverloadOpt {
	return cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		items, i := slices.Collect(each(args[0].(traits.Lister))), int(args[1].(types.Int))
		if i < 0 || i > len(items)-removed {
			// This message must not contain any phrase from missingData.
			return types.NewErr("%s: a list of %d has no position %d", name, len(items), i)
		}
		return newList(slices.Replace(items, i, i+removed, args[2:]...))
	})
}

func merge(a, b ref.Val) ref.Val {
	result := entries(a.(traits.Mapper))
	maps.Copy(result, entries(b.(traits.Mapper)))
	return types.NewRefValMap(types.DefaultTypeAdapter, result)
}

func deepMerge(a, b ref.Val) ref.Val {
	if !isMap(a) || !isMap(b) {
		return types.NewErr("deepMerge: both sides must be maps")
	}
	result := entries(a.(traits.Mapper))
	for key, value := range entries(b.(traits.Mapper)) {
		if isMap(result[key]) && isMap(value) {
			value = deepMerge(result[key], value)
		}
		result[key] = value
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, result)
}

func isMap(value ref.Val) bool {
	_, ok := value.(traits.Mapper)
	return ok
}

// omitValue is the result of omit(). It can be stored in a field or a container, but any other use is an error.
type omitValue struct{}

var (
	omitType = types.NewOpaqueType("omit")
	errOmit  = errors.New("omit() can only stand for a whole value")
)

func (omitValue) ConvertToNative(reflect.Type) (any, error) { return nil, errOmit }
func (omitValue) ConvertToType(ref.Type) ref.Val            { return types.WrapErr(errOmit) }
func (omitValue) Equal(ref.Val) ref.Val                     { return types.WrapErr(errOmit) }
func (omitValue) Type() ref.Type                            { return omitType }
func (omitValue) Value() any                                { return omitted{} }
