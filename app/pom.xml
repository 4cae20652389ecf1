<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.stepline</groupId>
    <artifactId>stepline-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>stepline-app</artifactId>
  <description>The public Java API, the embedded broker and the command line.</description>

  <dependencies>
    <dependency><groupId>dev.stepline</groupId><artifactId>stepline-producers</artifactId><version>${project.version}</version></dependency>
    <dependency><groupId>dev.stepline</groupId><artifactId>stepline-streams-app</artifactId><version>${project.version}</version></dependency>
    <dependency><groupId>dev.stepline</groupId><artifactId>stepline-connectors</artifactId><version>${project.version}</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>${kafka.version}</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-metadata</artifactId><version>${kafka.version}</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-server-common</artifactId><version>${kafka.version}</version></dependency>
    <dependency><groupId>org.yaml</groupId><artifactId>snakeyaml</artifactId><version>2.5</version></dependency>
    <dependency><groupId>info.picocli</groupId><artifactId>picocli</artifactId><version>4.7.7</version></dependency>
    <dependency><groupId>me.tongfei</groupId><artifactId>progressbar</artifactId><version>0.10.2</version></dependency>
    <dependency><groupId>org.jline</groupId><artifactId>jline-terminal</artifactId><version>3.29.0</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>${slf4j.version}</version><scope>runtime</scope></dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <!-- These tests mostly wait for brokers and for live time to pass. -->
        <configuration><forkCount>2</forkCount></configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <archive>
            <manifest>
              <mainClass>dev.stepline.cli.Main</mainClass>
              <addClasspath>true</addClasspath>
              <classpathPrefix>lib/</classpathPrefix>
              <addDefaultImplementationEntries>true</addDefaultImplementationEntries>
            </manifest>
            <manifestEntries>
              <!-- RocksDB, SQLite and zstd load native code; newer JDKs warn unless told. -->
              <Enable-Native-Access>ALL-UNNAMED</Enable-Native-Access>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <phase>package</phase>
            <goals><goal>copy-dependencies</goal></goals>
            <configuration>
              <includeScope>runtime</includeScope>
              <outputDirectory>${project.build.directory}/lib</outputDirectory>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
    <finalName>stepline</finalName>
  </build>

  <profiles>
    <!-- The launcher's build names a folder of its own, and needs no tarball. -->
    <profile>
      <id>tarball</id>
      <activation><property><name>!build.folder</name></property></activation>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-assembly-plugin</artifactId>
            <version>3.7.1</version>
            <executions>
              <execution>
                <phase>package</phase>
                <goals><goal>single</goal></goals>
                <configuration>
                  <descriptors><descriptor>src/main/dist/assembly.xml</descriptor></descriptors>
                  <finalName>stepline-${project.version}</finalName>
                  <appendAssemblyId>false</appendAssemblyId>
                  <attach>false</attach>
                  <tarLongFileMode>posix</tarLongFileMode>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
    <!-- Large downloads that the launcher's build has no use for. -->
    <profile>
      <id>test-libraries</id>
      <activation><property><name>!maven.test.skip</name></property></activation>
      <dependencies>
        <dependency><groupId>com.tngtech.archunit</groupId><artifactId>archunit</artifactId><version>1.5.0</version><scope>test</scope></dependency>
        <dependency><groupId>org.gaul</groupId><artifactId>s3proxy</artifactId><version>4.1.0</version><scope>test</scope></dependency>
        <dependency><groupId>org.testcontainers</groupId><artifactId>testcontainers-kafka</artifactId><scope>test</scope></dependency>
        <dependency><groupId>com.microsoft.playwright</groupId><artifactId>playwright</artifactId><version>1.64.0</version><scope>test</scope></dependency>
        <dependency><groupId>com.code-intelligence</groupId><artifactId>jazzer-junit</artifactId><version>0.30.0</version><scope>test</scope></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
