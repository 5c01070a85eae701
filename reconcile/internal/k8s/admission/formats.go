package admission

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// A check validates one value that is set and known.
type check func(*checker, cursor)

// A format validates a string. Its want describes a valid string more briefly than the API server does.
type format struct {
	validate func(string) []string
	want     string
}

const eachEnd = ", with a letter or digit at each end"

var (
	subdomain   = format{validation.IsDNS1123Subdomain, "at most 253 lower-case letters, digits, '-' and '.'" + eachEnd}
	dnsLabel    = format{validation.IsDNS1123Label, "at most 63 lower-case letters, digits and '-'" + eachEnd}
	pathSegment = format{content.IsPathSegmentName, "free of '/' and '%', and neither '.' nor '..'"}
	portName    = format{validation.IsValidPortName, "at most 15 lower-case letters, digits and single inner dashes, with at least one letter"}
	labelValue  = format{content.IsLabelValue, "at most 63 letters, digits, '-', '_' and '.'" + eachEnd}
	labelKey    = format{content.IsLabelKey, "an optional domain and '/', then " + labelValue.want}
	dataKey     = format{validation.IsConfigMapKey, "at most 253 letters, digits, '-', '_' and '.'"}

	annotationKey = format{func(key string) []string { return labelKey.validate(strings.ToLower(key)) }, labelKey.want}
	namePrefix    = format{func(name string) []string { return apivalidation.NameIsDNSSubdomain(name, true) }, subdomain.want}
	percentage    = matching(`[0-9]+%`, "an integer or a percentage")
	upToAll       = matching(`0*([0-9]?[0-9]|100)%`, "an integer or a percentage of at most 100%")
	ipAddress     = satisfying(func(text string) bool { return netutils.ParseIPSloppy(text) != nil }, "an IP address")
	cidr          = satisfying(func(text string) bool { _, _, err := netutils.ParseCIDRSloppy(text); return err == nil }, "a CIDR, such as 10.0.0.0/8")
	relativePath  = satisfying(func(text string) bool {
		return !strings.HasPrefix(text, "/") && !slices.Contains(strings.Split(text, "/"), "..")
	}, "a relative path without '..'")
)

func satisfying(isValid func(string) bool, want string) format {
	return format{func(text string) []string {
		if isValid(text) {
			return nil
		}
		return []string{want}
	}, want}
}

// matching returns the format of the strings that match a pattern as a whole.
func matching(pattern, want string) format {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^(?:` + pattern + `)$`) })
	return satisfying(func(text string) bool { return compiled().MatchString(text) }, want)
}

// orCount checks a value that is either a string in the format, or a count.
func (f format) orCount(c *checker, p cursor) { all(f.value, notNegative)(c, p) }

func oneOf(allowed ...string) check {
	return func(c *checker, p cursor) {
		if text, known := p.text(); known && len(allowed) > 0 && !slices.Contains(allowed, text) {
			quoted := make([]string, len(allowed))
			for i, value := range allowed {
				quoted[i] = strconv.Quote(value)
			}
			c.refuse(p, "must be one of %s", strings.Join(quoted, ", "))
		}
	}
}

func (f format) value(c *checker, p cursor) {
	if text, known := p.text(); known && len(f.validate(text)) > 0 {
		c.refuse(p, "must be %s", f.want)
	}
}

func (f format) keys(c *checker, p cursor) {
	for _, entry := range p.entries() {
		if len(f.validate(entry.key())) > 0 {
			c.refuse(entry, "the key must be %s", f.want)
		}
	}
}

func checkLabels(c *checker, p cursor) {
	labelKey.keys(c, p)
	for _, entry := range p.entries() {
		labelValue.value(c, entry)
	}
}

// checkPort checks the number or the name of a port.
func checkPort(c *checker, p cursor) { all(between(1, math.MaxUint16), portName.value)(c, p) }

var userID = between(0, math.MaxInt32)

func between(least, most int64) check {
	return func(c *checker, p cursor) {
		switch number, isNumber := p.value.(int64); {
		case !isNumber || least <= number && number <= most:
		case least == most:
			c.refuse(p, "must be %d", least)
		case most == math.MaxInt64:
			c.refuse(p, "must be at least %d", least)
		default:
			c.refuse(p, "must be between %d and %d", least, most)
		}
	}
}

func atLeast(least int64) check { return between(least, math.MaxInt64) }

func notNegative(c *checker, p cursor) {
	if number, _ := p.value.(int64); number < 0 {
		c.refuse(p, "cannot be negative")
	}
}

// nameFormats holds the built-in kinds whose names must be more than a valid URL path segment.
var nameFormats = map[string]format{
	"Namespace": dnsLabel, "Service": dnsLabel, "StatefulSet": dnsLabel,
	"ConfigMap": subdomain, "CronJob": subdomain, "DaemonSet": subdomain, "Deployment": subdomain, "HorizontalPodAutoscaler": subdomain,
	"Ingress": subdomain, "Job": subdomain, "LimitRange": subdomain, "NetworkPolicy": subdomain, "PersistentVolumeClaim": subdomain,
	"Pod": subdomain, "ResourceQuota": subdomain, "Secret": subdomain, "ServiceAccount": subdomain,
	"Endpoints": subdomain, "IngressClass": subdomain, "MutatingWebhookConfiguration": subdomain, "PersistentVolume": subdomain, "PriorityClass": subdomain,
	"ReplicaSet": subdomain, "ReplicationController": subdomain, "StorageClass": subdomain, "ValidatingWebhookConfiguration": subdomain,
}

// maxCronJobName leaves room for the suffix that a CronJob adds to the names of its Jobs.
const maxCronJobName = 52

func (c *checker) checkName(kind *kinds.Kind, root cursor) {
	name := root.at("metadata.name")
	dnsLabel.value(c, root.at("metadata.namespace"))
	f, listed := nameFormats[kind.GVK.Kind]
	switch {
	case !kind.Builtin && kind.Schema != nil:
		f = subdomain
	case !kind.Builtin || !listed:
		f = pathSegment
	}
	f.value(c, name)
	if text, _ := name.text(); kind.Builtin && kind.GVK.Kind == "CronJob" && len(text) > maxCronJobName {
		c.refuse(name, "must be at most %d characters", maxCronJobName)
	} else if kind.Builtin && kind.GVK.Kind == "Job" && len(text) > content.LabelValueMaxLength && root.at("spec.manualSelector").value != true {
		c.refuse(name, "must be at most %d characters, as it labels the Pods", content.LabelValueMaxLength)
	}
}
