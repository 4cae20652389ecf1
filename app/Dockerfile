# Build from the repository's root: docker build -f app/Dockerfile .
FROM maven:3.9-eclipse-temurin-17 AS build
WORKDIR /source
COPY . .
RUN mvn -B -q package -DskipChecks -Dmaven.test.skip \
 && mkdir /stepline && tar -xzf app/target/stepline-*.tar.gz -C /stepline --strip-components=1

FROM eclipse-temurin:17-jre
COPY --from=build /stepline /opt/stepline
RUN install -d -o 10001 /var/lib/stepline
ENV STEPLINE_DATA_DIR=/var/lib/stepline
USER 10001
# With --listen 0.0.0.0:8470 and STEPLINE_TOKEN.
EXPOSE 8470
ENTRYPOINT ["/opt/stepline/bin/stepline"]
