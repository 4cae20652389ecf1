<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.stepline</groupId>
    <artifactId>stepline-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>stepline-producers</artifactId>
  <description>Turns files, live workers, load tests and the simulator into events.</description>

  <properties>
    <jcuda.version>12.6.0</jcuda.version>
  </properties>

  <dependencies>
    <dependency><groupId>dev.stepline</groupId><artifactId>stepline-schemas</artifactId><version>${project.version}</version></dependency>
    <dependency><groupId>commons-io</groupId><artifactId>commons-io</artifactId></dependency>
    <dependency><groupId>org.apache.commons</groupId><artifactId>commons-csv</artifactId><version>1.14.1</version></dependency>
    <dependency><groupId>org.xerial</groupId><artifactId>sqlite-jdbc</artifactId><version>3.54.1.0</version></dependency>
    <dependency><groupId>it.unimi.dsi</groupId><artifactId>fastutil-core</artifactId><version>8.5.18</version></dependency>
    <dependency><groupId>net.java.dev.jna</groupId><artifactId>jna</artifactId><version>5.19.1</version></dependency>
    <dependency><groupId>io.netty</groupId><artifactId>netty-codec-http</artifactId><version>4.2.21.Final</version></dependency>
    <dependency><groupId>com.knuddels</groupId><artifactId>jtokkit</artifactId><version>1.1.0</version></dependency>
    <dependency><groupId>org.tukaani</groupId><artifactId>xz</artifactId><version>1.12</version></dependency>
    <!-- JCuda picks its natives by the build machine, and has none for most. GPU hosts decide. -->
    <dependency>
      <groupId>org.jcuda</groupId><artifactId>jcuda</artifactId><version>${jcuda.version}</version>
      <exclusions>
        <exclusion><groupId>org.jcuda</groupId><artifactId>jcuda-natives</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency><groupId>org.jcuda</groupId><artifactId>jcuda-natives</artifactId><version>${jcuda.version}</version><classifier>linux-x86_64</classifier><scope>runtime</scope></dependency>
  </dependencies>

  <profiles>
    <!-- A large download that the launcher's build has no use for. -->
    <profile>
      <id>test-libraries</id>
      <activation><property><name>!maven.test.skip</name></property></activation>
      <dependencies>
        <dependency><groupId>com.code-intelligence</groupId><artifactId>jazzer-junit</artifactId><version>0.30.0</version><scope>test</scope></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
