<?xml version="1.0" encoding="UTF-8"?>
<!-- Nothing is built from this file: it names the jars of SeaTunnel's own engine, each of which holds all that it needs. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>spillway</groupId>
  <artifactId>seatunnel</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency><groupId>org.apache.seatunnel</groupId><artifactId>seatunnel-starter</artifactId><version>2.3.8</version></dependency>
    <dependency><groupId>org.apache.seatunnel</groupId><artifactId>connector-kafka</artifactId><version>2.3.8</version></dependency>
    <dependency><groupId>org.apache.seatunnel</groupId><artifactId>connector-jdbc</artifactId><version>2.3.8</version></dependency>
    <dependency><groupId>com.mysql</groupId><artifactId>mysql-connector-j</artifactId><version>9.4.0</version></dependency>
    <dependency><groupId>org.postgresql</groupId><artifactId>postgresql</artifactId><version>42.7.8</version></dependency>
  </dependencies>
</project>
