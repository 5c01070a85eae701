package admission

const rbacGroup = "rbac.authorization.k8s.io"

// policyRules covers RBAC, quotas, disruption budgets and webhooks.
func policyRules() map[string]rule {
	webhook := rule{need("name clientConfig sideEffects admissionReviewVersions"), fields{
		"name": matching(`[^.]+(\.[^.]+){2,}\.?`, "a domain name of at least three parts").value, "sideEffects": oneOf("None", "NoneOnDryRun"), "timeoutSeconds": between(1, 30),
	}, nil}
	return map[string]rule{
		"rbac.v1.Role":        {fields: fields{"rules": each(forbids("in a Role", "nonResourceURLs"))}},
		"rbac.v1.PolicyRule":  {need("verbs"), nil, checkPolicyRule},
		"rbac.v1.RoleBinding": {need("roleRef"), fields{"roleRef.kind": oneOf("Role", "ClusterRole")}, nil},
		"rbac.v1.ClusterRoleBinding": {need("roleRef"), fields{
			"roleRef.kind": oneOf("ClusterRole"), "subjects": each(when("kind", is("ServiceAccount"), requires("namespace")))}, nil},
		"rbac.v1.RoleRef": {need("kind name"), fields{"apiGroup": oneOf(rbacGroup), "name": pathSegment.value}, nil},
		"rbac.v1.Subject": {need("kind name"), fields{"kind": oneOf("ServiceAccount", "User", "Group")}, all(
			when("kind", is("ServiceAccount"), all(forbids("for a ServiceAccount", "apiGroup"), inField("name", subdomain.value))),
			when("kind", is("User", "Group"), inField("apiGroup", oneOf(rbacGroup))))},

		"core.v1.LimitRangeItem":    {need("type"), fields{"type": matching(`Pod|Container|PersistentVolumeClaim|.*/.*`, "Container, Pod or PersistentVolumeClaim").value}, nil},
		"core.v1.ResourceQuotaSpec": {fields: fields{"hard": all(quotaResource.keys, each(quantityFrom(0)))}},

		"policy.v1.PodDisruptionBudgetSpec": {nil, fields{"minAvailable maxUnavailable": upToAll.orCount}, atMostOne("minAvailable", "maxUnavailable")},

		"admissionregistration.v1.ValidatingWebhook":   webhook,
		"admissionregistration.v1.MutatingWebhook":     webhook,
		"admissionregistration.v1.WebhookClientConfig": {crossField: exactlyOne("service", "url")},
		"admissionregistration.v1.ServiceReference":    {need("name namespace"), fields{"port": checkPort}, nil},
		"admissionregistration.v1.RuleWithOperations":  {required: need("apiGroups apiVersions operations resources")},
	}
}

var quotaResource = matching(`((requests|limits)\.)?(cpu|memory|storage|ephemeral-storage|hugepages-.*)|.*/.*|`+
	`pods|services(\.nodeports|\.loadbalancers)?|replicationcontrollers|resourcequotas|secrets|configmaps|persistentvolumeclaims`,
	"a resource that a quota can limit, such as pods, requests.cpu or count/jobs.batch")

func checkPolicyRule(c *checker, p cursor) {
	if p.at("nonResourceURLs").isUnset() {
		requires("apiGroups", "resources")(c, p)
	} else if p.at("nonResourceURLs").isSet() {
		forbids("together with nonResourceURLs", "apiGroups", "resources", "resourceNames")(c, p)
	}
}
