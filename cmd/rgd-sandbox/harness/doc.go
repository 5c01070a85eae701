// Package harness runs the built kubectl-rgd against real control planes, for
// tests. A package that uses it calls [Main] from its TestMain.
//
// A test starts from a [Sandbox]: [NewSandbox] on the shared cluster, [Offline]
// with none, or one on an [RGDCluster] or a [PrivateCluster]. The sandbox runs
// the binary, to a [Result] or as a [Process], and reads and edits objects as
// the administrator. Further methods put a proxy or a webhook in the binary's
// way, read the audit log, and hold diff to its word.
//
// There is one fixture graph: [Graph] is its barest form and [KitGraph] its
// fullest, and both take further nodes.
//
// The binary is linked, and a shared cluster started, only when a test first
// needs it. Whatever fails, or waits for too long, fails the test.
package harness
