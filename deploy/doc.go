// Package deploy holds what runs ringtoll on a fleet: a DaemonSet and a dashboard. Its tests try
// those, the container image and --host, in a PID namespace of their own.
package deploy
