<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.stepline</groupId>
    <artifactId>stepline-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>stepline-schemas</artifactId>
  <description>Avro schemas, topic names, serdes and the batch layout.</description>

  <dependencies>
    <dependency><groupId>org.apache.avro</groupId><artifactId>avro</artifactId></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-clients</artifactId></dependency>
  </dependencies>

  <build>
    <resources>
      <resource><directory>src/main/resources</directory></resource>
      <!-- In the jar, for consumers in other languages. -->
      <resource><directory>src/main/avro</directory></resource>
    </resources>
    <plugins>
      <plugin><groupId>org.apache.avro</groupId><artifactId>avro-maven-plugin</artifactId></plugin>
    </plugins>
  </build>
</project>
