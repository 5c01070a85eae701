package admission

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// storageRules covers volumes, and the kinds that they mount.
func storageRules() map[string]rule {
	mode := between(0, 0o777)
	modes := fields{"defaultMode": mode}
	hasName := rule{required: need("name")}
	return map[string]rule{
		"core.v1.ConfigMap": {nil, fields{"data binaryData": dataKey.keys}, checkDistinctKeys},
		"core.v1.Secret":    {nil, fields{"data": dataKey.keys}, checkSecret},

		"core.v1.Volume":                            {need("name"), fields{"name": dnsLabel.value}, checkOneSource},
		"core.v1.ConfigMapVolumeSource":             {need("name"), modes, nil},
		"core.v1.SecretVolumeSource":                {need("secretName"), modes, nil},
		"core.v1.KeyToPath":                         {need("key path"), fields{"path": relativePath.value, "mode": mode}, nil},
		"core.v1.EmptyDirVolumeSource":              {fields: fields{"sizeLimit": quantityFrom(0)}},
		"core.v1.HostPathVolumeSource":              {required: need("path")},
		"core.v1.NFSVolumeSource":                   {need("server path"), fields{"path": matching(`/.*`, "an absolute path").value}, nil},
		"core.v1.CSIVolumeSource":                   {required: need("driver")},
		"core.v1.EphemeralVolumeSource":             {required: need("volumeClaimTemplate.spec")},
		"core.v1.PersistentVolumeClaimVolumeSource": {required: need("claimName")},
		"core.v1.ProjectedVolumeSource":             {fields: modes},
		"core.v1.ConfigMapProjection":               hasName,
		"core.v1.SecretProjection":                  hasName,
		"core.v1.ServiceAccountTokenProjection":     {need("path"), fields{"expirationSeconds": atLeast(600)}, nil},
		"core.v1.DownwardAPIVolumeFile": {need("path"), fields{
			"path": relativePath.value, "fieldRef": podField("metadata.labels", "metadata.annotations"), "resourceFieldRef": requires("containerName"),
		}, exactlyOne("fieldRef", "resourceFieldRef")},

		"core.v1.PersistentVolumeClaim": hasSpec,
		"core.v1.PersistentVolumeClaimSpec": {need("accessModes resources.requests.storage"), fields{
			"storageClassName": subdomain.value, "resources.requests.storage": quantityFrom(1)}, nil},
		"core.v1.PersistentVolume": hasSpec,
		"core.v1.PersistentVolumeSpec": {need("accessModes capacity.storage"), fields{"storageClassName": subdomain.value, "capacity.storage": quantityFrom(1)},
			checkVolumeSource},
		"core.v1.CSIPersistentVolumeSource": {required: need("driver volumeHandle")},
		"storage.v1.StorageClass":           {need("provisioner"), fields{"provisioner": annotationKey.value, "reclaimPolicy": oneOf("Delete", "Retain")}, nil},
	}
}

func checkDistinctKeys(c *checker, configMap cursor) {
	binary, _ := configMap.at("binaryData").value.(object)
	for _, entry := range configMap.at("data").entries() {
		if other := binary[entry.key()]; other != nil && other != field.Unknown && entry.isSet() {
			c.refuse(entry, "is also a key of binaryData")
		}
	}
}

// secretKeys holds the keys that each type of Secret must have. Their values may be empty.
var secretKeys = map[string][]string{
	"kubernetes.io/tls": {"tls.crt", "tls.key"}, "kubernetes.io/dockerconfigjson": {".dockerconfigjson"},
	"kubernetes.io/dockercfg": {".dockercfg"}, "kubernetes.io/ssh-auth": {"ssh-privatekey"},
}

func checkSecret(c *checker, secret cursor) {
	kind, _ := secret.at("type").text()
	data := secret.at("data")
	have, _ := data.value.(object)
	for _, key := range secretKeys[kind] {
		if _, found := have[key]; !found && data.value != field.Unknown {
			c.refuse(cursor{path: data.path.Key(key)}, "is required by the Secret's type")
		}
	}
	const account = "kubernetes.io/service-account.name"
	switch config := (cursor{path: data.path.Key(".dockerconfigjson"), value: have[".dockerconfigjson"]}); kind {
	case "kubernetes.io/basic-auth":
		if have["username"] == nil && have["password"] == nil && data.value != field.Unknown {
			c.refuse(data, "needs one of username, password")
		}
	case "kubernetes.io/service-account-token":
		if !c.mayHaveAnnotation(account) {
			c.refuse(cursor{path: field.Keys("metadata", "annotations", account)}, "is required by the Secret's type")
		}
	case "kubernetes.io/dockerconfigjson":
		text, known := config.text()
		if decoded, err := base64.StdEncoding.DecodeString(text); known && err == nil && !json.Valid(decoded) {
			c.refuse(config, "must hold JSON")
		}
	}
}

// sourcesOf returns the fields of a struct other than the given ones.
func sourcesOf(p cursor, others ...string) (names []string) {
	for _, entry := range p.entries() {
		if !slices.Contains(others, entry.key()) {
			names = append(names, entry.key())
		}
	}
	return names
}

func checkOneSource(c *checker, volume cursor) { atMostOne(sourcesOf(volume, "name")...)(c, volume) }

func checkVolumeSource(c *checker, spec cursor) {
	sources := sourcesOf(spec, need(`accessModes capacity claimRef mountOptions nodeAffinity persistentVolumeReclaimPolicy
		storageClassName volumeAttributesClassName volumeMode`)...)
	if len(sources) == 0 {
		c.refuse(spec, "needs a source, such as csi or nfs")
	}
	if spec.at("local").isSet() {
		requires("local.path", "nodeAffinity")(c, spec)
	}
}
