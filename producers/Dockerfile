# vLLM's image with the plugin, the collector and the stepline command. Its entry point is still vLLM's.
# Build from the repository's root: docker build -f producers/Dockerfile -t stepline-vllm .
ARG VLLM_IMAGE=vllm/vllm-openai:v0.35.0

FROM maven:3.9-eclipse-temurin-17 AS java
WORKDIR /source
COPY . .
RUN mvn -B -q package -DskipChecks -Dmaven.test.skip \
 && mkdir /stepline && tar -xzf app/target/stepline-*.tar.gz -C /stepline --strip-components=1

FROM eclipse-temurin:17-jre AS runtime

# Built in vLLM's own image, against the headers of the CUPTI that its PyTorch loads.
FROM ${VLLM_IMAGE} AS collector
RUN apt-get update && apt-get install -y --no-install-recommends g++ make
COPY producers/collector /collector
RUN make -C /collector

FROM ${VLLM_IMAGE}
COPY --from=java /stepline /opt/stepline
COPY --from=runtime /opt/java/openjdk /opt/stepline/java
COPY --from=collector /collector/target/libstepline_collector.so /opt/stepline/
RUN ln -s /opt/stepline/bin/stepline /usr/local/bin/stepline \
 && python3 -m pip install --no-cache-dir /opt/stepline/producers/plugin
ENV CUDA_INJECTION64_PATH=/opt/stepline/libstepline_collector.so \
    STEPLINE_SOCKET=/run/stepline/agent.sock
