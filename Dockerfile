# docker build --target cpu|cuda|trainer --tag copytaster:TARGET .
# cpu and cuda run everything but `train`, and have no torch. CUDA's libraries come as Python packages.
FROM python:3.13.9-slim-trixie AS base
RUN useradd --uid 10001 copytaster && install -d -o copytaster /data
ENV PATH=/opt/copytaster/bin:$PATH COPYTASTER_DATA_DIR=/data HF_HOME=/data/pretrained PYTHONUNBUFFERED=1
WORKDIR /data
ENTRYPOINT ["copytaster"]

FROM base AS source
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /source
COPY . .

FROM source AS trainer-environment
RUN docker/install trainer /opt/copytaster

FROM source AS cuda-environment
RUN docker/install cuda /opt/copytaster

FROM source AS cpu-environment
RUN docker/install cpu /opt/copytaster

FROM base AS trainer
COPY --from=trainer-environment /opt/copytaster /opt/copytaster
USER 10001
CMD ["train"]

FROM base AS cuda
COPY --from=cuda-environment /opt/copytaster /opt/copytaster
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
CMD ["score"]

FROM base AS cpu
COPY --from=cpu-environment /opt/copytaster /opt/copytaster
USER 10001
CMD ["score"]
