package admission

import (
	"slices"
	"strings"
)

// The checks here relate several fields of one struct, or combine other checks.

func all(checks ...check) check {
	return func(c *checker, p cursor) {
		for _, check := range checks {
			check(c, p)
		}
	}
}

// each returns a check for the items of a list, or the values of a map.
func each(check check) check {
	return func(c *checker, p cursor) {
		for _, inner := range append(p.items(), p.entries()...) {
			if inner.isSet() {
				check(c, inner)
			}
		}
	}
}

// when returns a check that applies only if a field has one of some values.
func when(name string, values []any, check check) check {
	return func(c *checker, p cursor) {
		if slices.Contains(values, p.at(name).scalar()) {
			check(c, p)
		}
	}
}

func is(values ...any) []any { return values }

func requires(names ...string) check {
	return func(c *checker, p cursor) {
		for _, name := range names {
			if p.at(name).isUnset() {
				c.refuse(p.at(name), "is required")
			}
		}
	}
}

// forbids returns a check that no field is set. why completes "cannot be set".
func forbids(why string, names ...string) check {
	return func(c *checker, p cursor) {
		for _, name := range names {
			if p.at(name).isSet() {
				c.refuse(p.at(name), "cannot be set %s", why)
			}
		}
	}
}

// inField returns a check for a field below a struct, if that is set.
func inField(name string, check check) check {
	return func(c *checker, p cursor) {
		if p.at(name).isSet() {
			check(c, p.at(name))
		}
	}
}

// atMostOne returns a check for mutually exclusive fields.
func atMostOne(names ...string) check {
	return func(c *checker, p cursor) {
		set := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !p.at(name).isSet() })
		if len(set) > 1 {
			c.refuse(p.at(set[1]), "cannot be set together with %s", set[0])
		}
	}
}

// atLeastOne returns a check that at least one of the fields is set.
func atLeastOne(names ...string) check {
	return func(c *checker, p cursor) {
		if !slices.ContainsFunc(names, func(name string) bool { return !p.at(name).isUnset() }) {
			c.refuse(p, "needs one of %s", strings.Join(names, ", "))
		}
	}
}

func exactlyOne(names ...string) check { return all(atLeastOne(names...), atMostOne(names...)) }

// distinctNames checks a list whose items need no name, but cannot share one.
func distinctNames(c *checker, list cursor) {
	seen := map[string]bool{}
	for _, item := range list.items() {
		name, known := item.at("name").text()
		if known && seen[name] {
			c.refuse(item.at("name"), "is also that of an earlier item")
		}
		seen[name] = true
	}
}

// checkRequirement checks that an item of matchExpressions has values if, and only if, its operator takes some.
func checkRequirement(c *checker, p cursor) {
	when("operator", is("In", "NotIn", "Gt", "Lt"), requires("values"))(c, p)
	when("operator", is("Exists", "DoesNotExist"), forbids("with this operator", "values"))(c, p)
}
