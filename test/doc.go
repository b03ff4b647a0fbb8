// Package test holds the tests that use the built binary from outside.
//
// Plain go test runs those that need only Go, on an embedded broker. The build
// tag kafka adds those that need Java and run Apache Kafka through scripts/kafka.
//
//	TEST_FULL=1   run the long forms: more events, more faults, and the soak tests
//	TEST_SEED     repeat a fault test's choices
//	TEST_CITY_DB  a full City database to use in place of the generated sample
//	TEST_BINARY   a binary to test in place of a fresh build
//	KAFKA_PORT    the first of the thousand ports that real brokers may take (19092)
package test
