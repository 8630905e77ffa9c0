// Package matrix runs other packages' tests under each kernel that package guest can boot:
//
//	.ci/fetch-kernels
//	RINGTOLL_MATRIX=1 go test -v -timeout 40m ./internal/testenv/matrix
//
// Each guest has one CPU, so races between CPUs are left to the host's tests.
// The newer kernel runs only a few of the tests, unless RINGTOLL_MATRIX is "all".
// To try other tests, set RINGTOLL_MATRIX to PACKAGE or PACKAGE:PATTERN, such as
// "internal/report/trace:TestErrno". To boot one kernel only, add -run /6.1-arm64.
package matrix
