// Package security tests logins and TLS on private real servers, and Redis behind Sentinels and in a Cluster.
package security
