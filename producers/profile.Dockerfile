# The image of producers/Dockerfile, with what `stepline profile` needs. Its entry point is that command.
# The build context is a folder with Accel-Sim's built util/tracer_nvbit, or an empty one for timing only:
#   docker build -f producers/profile.Dockerfile -t stepline-profile PATH/util/tracer_nvbit
ARG STEPLINE_IMAGE=stepline-vllm
FROM ${STEPLINE_IMAGE}

# NVIDIA's base image gives the variable and the package repository.
RUN cuda=$(echo "$CUDA_VERSION" | cut -d. -f1,2 | tr . -) \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      "cuda-nsight-systems-$cuda" "cuda-nvdisasm-$cuda" "cuda-cuobjdump-$cuda" xz-utils zstd \
 && rm -rf /var/lib/apt/lists/* \
 && nsys --version && nvdisasm --version
# Modal looks for this name.
RUN command -v python || printf '#!/bin/sh\nexec python3 "$@"\n' | install /dev/stdin /usr/local/bin/python

COPY . /opt/accel-sim-framework/util/tracer_nvbit
WORKDIR /work
ENTRYPOINT ["stepline", "profile"]
