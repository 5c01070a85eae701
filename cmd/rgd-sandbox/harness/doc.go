// Package harness runs command lines of kubectl-rgd against real control planes, for
// tests. A package that uses it calls [Main] from its TestMain.
//
// A test starts from a [Sandbox]: [NewSandbox] on the shared cluster, [Offline]
// with none, or a sandbox on an [RGDCluster] or a [PrivateCluster]. The sandbox runs
// a command line, to a [Result] or as a [Process], and reads and edits objects as
// the administrator. Further methods put a proxy or a webhook in the command's
// way, read the audit log, and check that a plan comes true.
//
// Commands run in the test's own process. A test that needs a signal, a terminal
// or a pipe asks for [Sandbox.Binary].
//
// There is one fixture graph: [Graph] is its barest form and [KitGraph] its
// fullest, and both take further nodes.
//
// A binary is linked, and a shared cluster started, only when a test first needs it.
// Under go test -short such a test is skipped. Whatever fails, or waits for too
// long, fails the test.
package harness
