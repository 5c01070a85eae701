package dialect

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/version"
)

// Default is the version to assume when none can be detected.
var Default = All[0]

// Auto is the version name that asks for the version to be detected for each instance.
const Auto = "auto"

// Named returns the dialect of a release, given by a dialect's name or as a full version. It returns nil, and no error,
// for [Auto] and for the empty name.
func Named(name string) (*Dialect, error) {
	if name == "" || name == Auto {
		return nil, nil
	}
	d, isLater := ofRelease(name)
	if d == nil || isLater {
		return nil, fmt.Errorf("unknown kro version %q: want %s, %s, or a full version of one of those", name, Auto, strings.Join(Names(All...), ", "))
	}
	return d, nil
}

// ofRelease returns the newest dialect that is no newer than a release, or nil. isLater is set if the release is of a later minor version.
func ofRelease(release string) (_ *Dialect, isLater bool) {
	parsed, err := version.ParseGeneric(release)
	if err != nil {
		return nil, false
	}
	for _, d := range slices.Backward(All) {
		if first := version.MustParseGeneric(d.Name); parsed.AtLeast(first) {
			return d, parsed.AtLeast(version.MajorMinor(first.Major(), first.Minor()+1))
		}
	}
	return nil, false
}

// OfLabel returns the dialect that a kro-version label names, or the newest for a later release. It returns nil unless the label is
// that of a release: a development build has free text there, or a pseudo-version that only says which release came before it.
func OfLabel(label string) *Dialect {
	if last := lastLabel.Load(); last != nil && last.label == label {
		return last.dialect
	}
	answer := &labelled{label: label}
	if parsed, err := version.ParseSemantic(label); err == nil && !strings.HasPrefix(parsed.PreRelease(), "0.") {
		answer.dialect, _ = ofRelease(label)
	}
	lastLabel.Store(answer)
	return answer.dialect
}

type labelled struct {
	label   string
	dialect *Dialect
}

// lastLabel holds the last answer of [OfLabel], because nearly all the objects of a fleet have the same label.
var lastLabel atomic.Pointer[labelled]

// Label returns the value for the kro-version label: the first in found that is not of another dialect, or else d.Version.
func (d *Dialect) Label(found ...string) string {
	for _, label := range found {
		if named := OfLabel(label); label != "" && (named == nil || named == d) {
			return label
		}
	}
	return d.Version
}

// Names returns the distinct names of the given versions, oldest first.
func Names(some ...*Dialect) (names []string) {
	for _, d := range All {
		if slices.Contains(some, d) {
			names = append(names, d.Name)
		}
	}
	return names
}

// Preferring returns all versions, newest first, except that first leads if it is not nil.
func Preferring(first *Dialect) []*Dialect {
	order := slices.DeleteFunc(slices.Clone(All), func(d *Dialect) bool { return d == first })
	if first != nil {
		order = append(order, first)
	}
	slices.Reverse(order)
	return order
}

// FirstThat returns the oldest version that has some behaviour. One of them must have it.
func FirstThat(has func(*Dialect) bool) *Dialect { return All[slices.IndexFunc(All, has)] }

// Compare orders versions from oldest to newest. Nil comes first.
func Compare(a, b *Dialect) int { return slices.Index(All, a) - slices.Index(All, b) }

func (d *Dialect) String() string { return "kro " + d.number() }

func (d *Dialect) number() string { return strings.TrimPrefix(d.Version, "v") }

// Describe names some consecutive versions as the subject of a sentence, such as "kro 0.9.3 to 0.9.4".
func Describe(some []*Dialect) string {
	switch oldest, newest := slices.MinFunc(some, Compare), slices.MaxFunc(some, Compare); newest {
	case oldest:
		return oldest.String()
	case All[len(All)-1]:
		return oldest.String() + " or later"
	default:
		return oldest.String() + " to " + newest.number()
	}
}
