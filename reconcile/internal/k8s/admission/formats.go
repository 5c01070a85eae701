package admission

import (
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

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
)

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

func checkPort(c *checker, p cursor) {
	if number, isNumber := p.value.(int64); isNumber && len(validation.IsValidPortNum(int(number))) > 0 {
		c.refuse(p, "must be between 1 and 65535")
	}
	portName.value(c, p)
}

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
